# The terminal's own 16 colours.
text: default
heading: bold
muted: default
good: green
changed: yellow
warning: yellow
failed: bold red
running: cyan
added: green
removed: red
key: bold cyan
border: default
cursor: reverse
header: default
tab: bold reverse
production: bold bright-white on red
demo: bold black on magenta
focus: cyan
added_word: bold underline green
removed_word: bold underline red
