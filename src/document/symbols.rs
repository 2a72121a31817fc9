//! Fonts that draw signs in place of letters.

/// Symbol's signs, from code 0x20 and from code 0xa1.
const SYMBOL: [&str; 2] = [
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
    "ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…|—↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑",
];

pub fn is_symbolic(font: &str) -> bool {
    let font = font.to_lowercase();
    ["wingdings", "webdings"].iter().any(|name| font.contains(name))
        || ["symbol", "symbolmt"].contains(&font.rsplit('+').next().unwrap_or_default())
}

/// What such a font shows for a character. Programs write its codes plainly, or from U+F000.
pub fn shown(font: &str, written: char) -> Option<char> {
    let code = u8::try_from(u32::from(written) & !0xf000).ok()?;
    let font = font.to_lowercase().replace([' ', '-'], "");
    Some(match code {
        b' ' => ' ',
        _ if font.contains("wingdings2") => match code {
            0x4f => '✗',
            0x50 => '✓',
            0x51 | 0x53 | 0x54 => '☒',
            0x52 => '☑',
            0x2a | 0xa3 => '☐',
            0x95..=0x98 => '•',
            _ => return None,
        },
        _ if font.contains("wingdings3") => return None,
        _ if font.contains("wingdings") => match code {
            0x28 | 0x29 => '☎',
            0x2a | 0x2b => '✉',
            0x4a => '☺',
            0x4c => '☹',
            0x6c | 0x9f => '•',
            0x6e | 0xa7 => '▪',
            0x6d | 0xa1 => '○',
            0x6f..=0x72 | 0xa8 => '☐',
            0x75..=0x77 => '◆',
            0xab => '★',
            0xd8 => '➢',
            0xdf | 0xe7 | 0xef => '←',
            0xe0 | 0xe8 | 0xf0 => '→',
            0xfb => '✗',
            0xfc => '✓',
            0x78 | 0xfd => '☒',
            0xfe => '☑',
            _ => return None,
        },
        0x61 if font.contains("webdings") => '✓',
        0x72 if font.contains("webdings") => '✗',
        0x63 if font.contains("webdings") => '☐',
        0x21..0x7f if font.contains("symbol") => SYMBOL[0].chars().nth(usize::from(code - 0x20))?,
        0xa1.. if font.contains("symbol") => SYMBOL[1].chars().nth(usize::from(code - 0xa1))?,
        _ => return None,
    })
}
