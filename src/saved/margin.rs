//! What stands before each line of Salt's output: indentation, a time stamp, or the label of the tool that ran Salt.
//!
//! No list of tools is kept. Where a return starts, its first two lines show what they have in common, and the lines
//! that follow are held against that. Numbers, a date's words and a log level may differ from line to line.

const LONGEST: usize = 512;
const VARYING_WORDS: [&str; 26] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "Mon", "Tue", "Wed", "Thu",
    "Fri", "Sat", "Sun", "AM", "PM", "DEBUG", "INFO", "WARNING", "WARN", "ERROR",
];

#[derive(Clone, Default)]
pub(super) struct Margin {
    /// As it stood on one line.
    example: String,
    is_blank: bool,
}

impl Margin {
    pub fn new(example: &str) -> Self {
        Self { example: example.to_owned(), is_blank: example.trim_ascii().is_empty() }
    }

    /// The margin of two lines, and what is left of each.
    pub fn shared<'a>(first: &'a str, second: &'a str) -> (Self, &'a str, &'a str) {
        let mut ends = (0, 0);
        walk(&first.as_bytes()[..first.len().min(LONGEST)], second.as_bytes(), |at| ends = at);
        (Self::new(&first[..ends.0]), &first[ends.0..], &second[ends.1..])
    }

    /// It is indentation alone, or nothing.
    pub fn is_blank(&self) -> bool {
        self.is_blank || self.example.is_empty()
    }

    pub fn is_indented(&self) -> bool {
        self.example.ends_with("  ")
    }

    pub fn wider(&self, columns: usize) -> Self {
        Self::new(&(self.example.clone() + &" ".repeat(columns)))
    }

    /// Without that many spaces at its end, if it has them.
    pub fn narrower(&self, columns: usize) -> Self {
        Self::new(self.example.strip_suffix(&" ".repeat(columns)).unwrap_or(&self.example))
    }

    /// The line without the margin. None for a line with another one, which is another program's.
    #[inline]
    pub fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        if self.example.is_empty() { Some(line) } else { self.strip_example(line) }
    }

    fn strip_example<'a>(&self, line: &'a str) -> Option<&'a str> {
        if self.is_blank {
            return line.get(self.example.bytes().zip(line.bytes()).take_while(|(ours, its)| ours == its).count()..);
        }
        let (matched, end) = walk(self.example.as_bytes(), line.as_bytes(), |_| {});
        if self.example.as_bytes()[matched..].trim_ascii().is_empty() {
            line.get(end..)
        } else {
            line.trim_ascii().is_empty().then_some("")
        }
    }

    /// Equal for the margins of one program's lines.
    pub fn outline(&self) -> String {
        if self.is_blank() {
            return self.example.clone();
        }
        let undated = VARYING_WORDS.iter().fold(self.example.clone(), |text, word| text.replace(word, ""));
        undated.replace(|letter: char| letter.is_ascii_digit() || letter == ' ', "")
    }
}

/// Goes along two lines for as long as they are alike, and tells of each place where a margin could end.
fn walk(first: &[u8], second: &[u8], mut could_end: impl FnMut((usize, usize))) -> (usize, usize) {
    let mut at = 0;
    let mut other = 0;
    // The digits in `web1` and `sh[812]` tell one writer from another, so they may not differ.
    let mut in_name = false;
    while let (Some(&ours), Some(&theirs)) = (first.get(at), second.get(other)) {
        if !in_name
            && (ours != b' ' || theirs != b' ')
            && let (Some(skipped), Some(also)) = (varying(&first[at..]), varying(&second[other..]))
        {
            at += skipped;
            other += also;
            continue;
        }
        if ours != theirs {
            break;
        }
        let follows_digit = first[..at].last().is_some_and(u8::is_ascii_digit);
        in_name =
            !b" \t=\"|".contains(&ours) && (in_name || ours == b'#' || ours.is_ascii_alphabetic() && !follows_digit);
        at += 1;
        other += 1;
        if b" \t]>|".contains(&ours) {
            could_end((at, other));
        }
    }
    (at, other)
}

/// The length of the padded number or the varying word that `text` starts with.
fn varying(text: &[u8]) -> Option<usize> {
    let padding = text.iter().take_while(|&&byte| byte == b' ').count();
    let digits = text[padding..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    if digits > 0 {
        // GitLab marks each line as standard output or error, as in `01O` and `01E`.
        let is_stream = matches!(text[padding + digits..], [b'O' | b'E'] | [b'O' | b'E', b' ', ..]);
        return Some(padding + digits + usize::from(is_stream));
    }
    let letters = text.iter().take(8).take_while(|byte| byte.is_ascii_alphabetic()).count();
    VARYING_WORDS.iter().any(|word| word.as_bytes() == &text[..letters]).then_some(letters)
}
