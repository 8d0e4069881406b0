extends: dark
text: "#eee8d5 on #002b36"
heading: bold
muted: dim
good: green
changed: 136
warning: italic yellow
failed: bold underline bright-red
running: cyan
added: green
removed: red
key: bold blue
border: default
cursor: reverse
header: on 236
tab: bold reverse
production: bold bright-white on red
demo: bright-magenta
