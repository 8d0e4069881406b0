# Every colour has a contrast of at least 7 to 1.
text: 231 on 16
heading: bold 231
muted: 252
good: 46
changed: 226
warning: 214
failed: bold 217
running: 51
added: 46
removed: 217
key: bold 51
border: 250
cursor: bold on 18
header: 231 on 16
tab: bold 16 on 231
production: bold 231 on 88
demo: bold 16 on 219
focus: 51
added_word: bold 16 on 46
removed_word: bold 16 on 217
