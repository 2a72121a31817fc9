//! LaTeX in Unicode, where that loses nothing.

use std::{iter::Peekable, str::Chars};

/// Commands and their signs, in turn.
const SIGNS: &str = include_str!("../../data/latex.txt");
const FUNCTIONS: [&str; 10] = ["sin", "cos", "tan", "log", "ln", "exp", "lim", "min", "max", "det"];
const RAISED: [&str; 2] = ["0123456789+-=()ninxkT∘′", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ⁿⁱⁿˣᵏᵀ°′"];
const LOWERED: [&str; 2] = ["0123456789+-=()aeijkmnoptx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑᵢⱼₖₘₙₒₚₜₓ"];
/// This bounds the recursion too.
const LONGEST: usize = 400;

type Input<'a> = Peekable<Chars<'a>>;

/// Returns nothing if any of it has no such form.
pub fn to_unicode(latex: &str) -> Option<String> {
    let input = &mut latex.chars().peekable();
    let text = (latex.len() <= LONGEST).then(|| sequence(input))??;
    input.next().is_none().then(|| text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Up to a closing brace, or the end.
fn sequence(input: &mut Input) -> Option<String> {
    let mut text = String::new();
    while input.peek().is_some_and(|next| *next != '}') {
        let atom = atom(input)?;
        // Nothing may run into a fraction or a root: 2½ is not 21/2, and ½x is not 1/2x.
        let is_open = atom.chars().count() > 1 && atom.contains(['/', '√']);
        let touches = |c: char| c.is_alphanumeric() || "()[]^_\\/".contains(c);
        let is_divisor = text.trim_end().ends_with(['÷', '/']);
        if is_open && !is_divisor && text.ends_with(touches) && atom.contains('/') {
            text.push(' ');
        }
        match is_open
            && (is_divisor || input.peek().is_some_and(|next| *next != ')' && touches(*next)))
        {
            true => text += &format!("({atom})"),
            false => text += &atom,
        }
    }
    Some(text)
}

fn atom(input: &mut Input) -> Option<String> {
    match input.next()? {
        '{' => sequence(input).filter(|_| input.next() == Some('}')),
        '^' => shifted(&argument(input)?, RAISED),
        '_' => shifted(&argument(input)?, LOWERED),
        '\\' => command(input),
        '~' => Some(" ".into()),
        '&' | '}' => None,
        other => Some(other.into()),
    }
}

fn argument(input: &mut Input) -> Option<String> {
    while input.next_if_eq(&' ').is_some() {}
    atom(input)
}

fn command(input: &mut Input) -> Option<String> {
    let word: String = std::iter::from_fn(|| input.next_if(char::is_ascii_alphabetic)).collect();
    let name = if word.is_empty() { input.next()?.into() } else { word };
    Some(match name.as_str() {
        "," | ";" | ":" | " " | "quad" | "qquad" => " ".into(),
        "left" | "right" if input.next_if_eq(&'.').is_some() => String::new(),
        "!" | "left" | "right" | "displaystyle" => String::new(),
        "text" | "mathrm" | "textbf" | "operatorname" | "boxed" => argument(input)?,
        "frac" | "dfrac" | "tfrac" => format!("{}/{}", operand(input)?, operand(input)?),
        "sqrt" if input.peek() != Some(&'[') => format!("√{}", operand(input)?),
        name if FUNCTIONS.contains(&name) => format!(" {name}"),
        name => {
            let words: Vec<_> = SIGNS.split_whitespace().collect();
            words.chunks_exact(2).find(|pair| pair[0] == name)?[1].into()
        }
    })
}

/// In brackets, unless it is one number or one letter.
fn operand(input: &mut Input) -> Option<String> {
    let text = argument(input)?.trim().to_owned();
    let is_whole = text.chars().count() == 1 || text.parse::<u64>().is_ok();
    Some(if is_whole { text } else { format!("({text})") })
}

fn shifted(text: &str, [level, shifted]: [&str; 2]) -> Option<String> {
    let shift = |c| shifted.chars().nth(level.chars().position(|own| own == c)?);
    text.chars().filter(|c| *c != ' ').map(shift).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_keeps_its_meaning_is_converted() {
        for (latex, expected) in [
            (r"\int_0^1 x\,dx", Some("∫₀¹ x dx")),
            (r"\{1, 2\} \subset A", Some("{1, 2} ⊂ A")),
            (r"x = \frac{-b \pm \sqrt{b^2 - 4ac}}{2a}", Some("x = (-b ± √(b² - 4ac))/(2a)")),
            (r"2\frac{1}{2}", Some("2 1/2")),
            (r"\frac{1}{2}x + \sqrt{2}3", Some("(1/2)x + (√2)3")),
            (r"90^\circ, 10^{-3}\text{ kg}", Some("90°, 10⁻³ kg")),
            (r"6 \div \frac{1}{2}", Some("6 ÷ (1/2)")),
            (r"e^{i\pi}", None),
            (r"\sqrt[3]{8}", None),
            (r"\begin{matrix} 1 & 2 \end{matrix}", None),
            ("{x", None),
            ("x}", None),
        ] {
            assert_eq!(super::to_unicode(latex).as_deref(), expected, "{latex}");
        }
    }
}
