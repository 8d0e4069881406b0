# Dark text on white.
text: 235 on 231
heading: bold 16
muted: 240
good: 22
changed: 94
warning: bold 94
failed: bold 124
running: 25
added: 22
removed: 124
key: bold 25
border: 248
cursor: on 255
header: 235 on 255
tab: bold 231 on 25
production: bold 231 on 124
demo: bold 231 on 54
focus: 25
added_word: bold 22 on 157
removed_word: bold 88 on 217
