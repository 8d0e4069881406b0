# Blue against orange, in place of green against red.
text: 252 on 234
heading: bold 255
muted: 248
good: 111
changed: 229
warning: 222
failed: bold 208
running: 159
added: 111
removed: 208
key: bold 159
border: 240
cursor: on 237
header: 252 on 236
tab: bold 16 on 111
production: bold 16 on 208
demo: bold 16 on 183
focus: 111
added_word: bold 16 on 111
removed_word: bold 16 on 208
