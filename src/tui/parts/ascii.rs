//! Screens use Unicode signs throughout. For a locale that is not UTF-8, the finished frame is translated here.

use ratatui::buffer::Buffer;

/// Each ASCII sign, and the signs that it stands in for. Any other sign becomes `?`.
const STAND_INS: [(&str, &str); 16] = [
    ("|", "│║"),
    ("-", "─⊘"),
    ("=", "═✓▪"),
    ("+", "╭╮╰╯├┤┬┴┼╔╗╚╝"),
    ("#", "█▆▇┃"),
    (".", "░▂▃·"),
    ("_", "▁"),
    (":", "▄▅▒"),
    ("x", "✗"),
    ("*", "●"),
    ("o", "○"),
    ("~", "■…"),
    ("!", "▓"),
    ("b", "◔"),
    (">", "▸›→"),
    ("v", "▾↓"),
];

pub fn make_ascii(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        let stand_in = STAND_INS.iter().find(|(_, signs)| signs.contains(cell.symbol()));
        cell.set_symbol(stand_in.map_or("?", |(ascii, _)| ascii));
    }
}
