//! Amounts as people write them: `1,234.5`, `1.234,5`, `1 234,5`, `(12)`, `1.5E-7`, `12.5 USDT`, `$12`.

use super::{DecimalMark, decimal::Number};

const MAX_LENGTH: usize = 256;
const CURRENCY_SIGNS: [&str; 6] = ["$", "€", "£", "¥", "￥", "元"];
const MINUS_SIGNS: [&str; 2] = ["-", "−"];
/// What may stand between thousands whichever the decimal mark is.
const SPACES: [&str; 6] = [" ", "'", "\u{a0}", "\u{202f}", "\u{2009}", "’"];
const POWERS_OF_TEN: [u64; 19] = {
    let (mut powers, mut exponent) = ([1; 19], 1);
    while exponent < 19 {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// The number, divided by 10^`scale`, and the ticker beside it if there is one.
#[inline]
pub fn parse(cell: &[u8], mark: DecimalMark, scale: u8) -> Option<(Number, &[u8])> {
    if scale == 0
        && let Some(number) = plain(cell, mark)
    {
        return Some((number, &[]));
    }
    let (body, negative, ticker) = undress(cell)?;
    Some((grouped(body, negative, mark, scale)?, ticker))
}

/// The decimal mark, and the other one, which then separates thousands.
fn separators(mark: DecimalMark) -> (u8, u8) {
    if mark == DecimalMark::Point { (b'.', b',') } else { (b',', b'.') }
}

pub fn ticker(cell: &[u8]) -> &[u8] {
    undress(cell).map_or(&[], |(_, _, ticker)| ticker)
}

pub fn is_number(cell: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| parse(cell.as_bytes(), mark, 0).is_some())
}

/// What nearly every amount is: up to 18 digits on either side of the mark.
#[inline(always)]
pub fn plain(cell: &[u8], mark: DecimalMark) -> Option<Number> {
    let (point, _) = separators(mark);
    let (mut whole, mut length) = (0, 0);
    while let Some(digit @ b'0'..=b'9') = cell.get(length).filter(|_| length < 18) {
        (whole, length) = (whole * 10 + u64::from(digit - b'0'), length + 1);
    }
    let mut fraction = match &cell[length..] {
        _ if length == 0 => return None,
        [] => &[],
        [mark, fraction @ ..] if *mark == point && fraction.len() <= 18 => fraction,
        _ => return None,
    };
    while let [rest @ .., b'0'] = fraction {
        fraction = rest;
    }
    let (eights, rest) = fraction.as_chunks();
    let mut value = 0;
    for &eight in eights {
        value = value * 100_000_000 + eight_digits(eight)?;
    }
    for digit in rest {
        value = value * 10 + u64::from(digit.checked_sub(b'0').filter(|&digit| digit < 10)?);
    }
    let digits = u128::from(whole) * u128::from(POWERS_OF_TEN[fraction.len()]) + u128::from(value);
    Some(Number::Short { digits: digits as i128, scale: fraction.len() as u8 })
}

/// Reads eight digits in one word: neighbours are joined into pairs, fours, then all eight.
#[inline(always)]
fn eight_digits(text: [u8; 8]) -> Option<u64> {
    const EACH_BYTE: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(text) ^ (EACH_BYTE * 0x30);
    if (digits | digits.wrapping_add(EACH_BYTE * 6)) & (EACH_BYTE * 0xf0) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

/// Takes off sign, brackets, currency sign and ticker. Returns the rest, whether it is negative, and the ticker.
fn undress(cell: &[u8]) -> Option<(&[u8], bool, &[u8])> {
    if cell.len() > MAX_LENGTH {
        return None;
    }
    let (mut body, mut signs, mut negative, mut ticker) = (cell, 0, false, &[][..]);
    while !matches!(body, [b'0'..=b'9' | b'.' | b',', .., b'0'..=b'9'] | [b'0'..=b'9'] | [b'0'..=b'9', .., b'.'])
        || body.contains(&b' ')
    {
        let sign = |signs: &[&str]| {
            signs.iter().find_map(|sign| body.strip_prefix(sign.as_bytes()).or(body.strip_suffix(sign.as_bytes())))
        };
        if let Some(rest) = sign(&MINUS_SIGNS).or(body.strip_prefix(b"(").and_then(|inner| inner.strip_suffix(b")"))) {
            (body, signs, negative) = (rest, signs + 1, true);
        } else if let Some(rest) = body.strip_prefix(b"+") {
            (body, signs) = (rest, signs + 1);
        } else if let Some(rest) = sign(&CURRENCY_SIGNS).or_else(|| sign(&["\u{a0}", "\u{202f}"])) {
            body = rest;
        } else if let Some(split) = split_ticker(body).filter(|_| ticker.is_empty()) {
            (body, ticker) = split;
        } else {
            break;
        }
        body = body.trim_ascii();
    }
    (signs <= 1).then_some((body, negative, ticker))
}

/// The number and the ticker. Short or lower-case letters need a space, or `0x10` and `1.5M` would have one.
fn split_ticker(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let is_ticker = |word: &[u8]| {
        let letters = word.iter().take(4).filter(|byte| byte.is_ascii_alphabetic()).count();
        let spelled = word.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-'));
        // "CR" and "DR" are signs.
        letters >= 2 && spelled && !word.eq_ignore_ascii_case(b"dr") && !word.eq_ignore_ascii_case(b"cr")
    };
    let capitals = |bytes: &mut dyn Iterator<Item = &u8>| {
        Some(bytes.take_while(|byte| byte.is_ascii_uppercase()).count()).filter(|&count| count >= 3)
    };
    let after = text.iter().rposition(|&byte| byte == b' ').map(|space| (&text[..space], &text[space + 1..]));
    let before = text.iter().position(|&byte| byte == b' ').map(|space| (&text[space + 1..], &text[..space]));
    let joined_after = capitals(&mut text.iter().rev()).map(|count| text.split_at(text.len() - count));
    let joined_before = capitals(&mut text.iter()).map(|count| (&text[count..], &text[..count]));
    [after, before, joined_after, joined_before].into_iter().flatten().find(|(_, ticker)| is_ticker(ticker))
}

/// Digits in groups of three (or two, as in India), a fraction and an exponent.
fn grouped(mut text: &[u8], negative: bool, mark: DecimalMark, scale: u8) -> Option<Number> {
    let (point, comma) = separators(mark);
    let (mut digits, mut length) = ([0; MAX_LENGTH], 0);
    let mut take = |text: &mut &[u8]| {
        let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        digits[length..length + count].copy_from_slice(&text[..count]);
        (length, *text) = (length + count, &text[count..]);
        count
    };
    let leads_with_zero = text.starts_with(b"0");
    let (mut group, mut groups) = (take(&mut text), 1);
    while text.first().is_some_and(|&byte| byte != point) {
        let space = || SPACES.iter().find_map(|space| text.strip_prefix(space.as_bytes()));
        let Some(rest) = text.strip_prefix(&[comma]).or_else(space) else { break };
        if leads_with_zero || !matches!((groups, group), (1, 1..=3) | (_, 2..=3)) {
            return None;
        }
        text = rest;
        (group, groups) = (take(&mut text), groups + 1);
    }
    let mut decimals = 0;
    if let Some(rest) = text.strip_prefix(&[point]) {
        text = rest;
        decimals = take(&mut text);
    }
    let exponent: i16 = match text {
        [] => 0,
        [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
        _ => return None,
    };
    if length == 0 || (groups > 1 && (group != 3 || !text.is_empty())) {
        return None;
    }
    Number::from_digits(negative, &digits[..length], i32::from(exponent) - decimals as i32 - i32::from(scale))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cell: &str, mark: DecimalMark) -> Option<String> {
        let (number, ticker) = parse(cell.as_bytes(), mark, 0)?;
        Some(format!("{} {}", number.to_decimal(), ticker.escape_ascii()).trim().into())
    }

    #[test]
    fn each_spelling_is_read_under_the_marks_that_allow_it() {
        for (cell, with_point, with_comma) in [
            ("12", Some("12"), Some("12")),
            ("7.654519064075202005", Some("7.654519064075202005"), None),
            ("1,234", Some("1234"), Some("1.234")),
            ("0,234", None, Some("0.234")),
            ("1,234.50", Some("1234.5"), None),
            ("12,34,567.5", Some("1234567.5"), None),
            ("1.234.567,5", None, Some("1234567.5")),
            ("1\u{202f}234,5\u{a0}€", None, Some("1234.5")),
            ("1'234.5", Some("1234.5"), None),
            ("(1 234)", Some("-1234"), Some("-1234")),
            ("-$.5", Some("-0.5"), None),
            ("5.25-", Some("-5.25"), None),
            ("+1.234E+18", Some("1234000000000000000"), None),
            ("1e-7", Some("0.0000001"), Some("0.0000001")),
            ("12.5 USDC.e", Some("12.5 USDC.e"), None),
            ("12.5 USDT0", Some("12.5 USDT0"), None),
            ("3 1INCH", Some("3 1INCH"), Some("3 1INCH")),
            ("ETH -2,5", None, Some("-2.5 ETH")),
            ("1 200USDT", Some("1200 USDT"), Some("1200 USDT")),
        ] {
            assert_eq!(read(cell, DecimalMark::Point).as_deref(), with_point, "{cell}");
            assert_eq!(read(cell, DecimalMark::Comma).as_deref(), with_comma, "{cell}");
        }
    }

    #[test]
    fn what_is_not_a_number_is_never_read_as_one() {
        let long = "1".repeat(300);
        for cell in [
            "",
            "-",
            ".",
            "N/A",
            "NaN",
            "#VALUE!",
            "0x10",
            "1.5M",
            "12abc",
            "--1",
            "(-1)",
            "1 2",
            "1,2,3",
            "1.2.3",
            "5%",
            "1e",
            "1e999",
            "1e-999",
            "12 DR",
            "1.1234567:",
            "1.1234567/",
            "USDT",
            "1 ETH BTC",
            &long,
        ] {
            assert!(!is_number(cell), "{cell}");
        }
    }

    #[test]
    fn a_value_has_one_form_however_it_is_written() {
        let number = |cell: &str, scale| parse(cell.as_bytes(), DecimalMark::Point, scale).unwrap().0;
        for (cell, scale) in
            [("1200.500", 0), ("1,200.5", 0), ("1.2005e3", 0), ("1200500000", 6), ("001200.5000000000000000000", 0)]
        {
            assert_eq!(number(cell, scale), number("1200.5", 0), "{cell}");
        }
        assert_eq!(number("-0.00", 0), number("0", 0));
        assert_eq!(number("1.2e3", 0), number("1200", 0));
    }
}
