# For any terminal with 256 colours.
text: 252 on 234
heading: bold 255
muted: 248
good: 114
changed: 221
warning: 215
failed: bold 210
running: 117
added: 114
removed: 210
key: bold 117
border: 240
cursor: on 237
header: 252 on 236
tab: bold 16 on 117
production: bold 231 on 124
demo: bold 16 on 183
focus: 74
added_word: bold 194 on 22
removed_word: bold 224 on 88
