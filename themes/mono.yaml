# No colour at all. NO_COLOR selects it.
text: default
heading: bold
muted: default
good: default
changed: default
warning: bold
failed: bold
running: default
added: bold
removed: default
key: bold
border: default
cursor: reverse
header: default
tab: bold reverse
production: bold reverse
demo: bold reverse
focus: bold
added_word: bold underline
removed_word: bold underline
