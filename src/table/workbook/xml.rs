//! Walks the tags of a workbook's XML without copying or checking them, which is most of a general parser's work.

use std::io::Read;

use anyhow::{Result, ensure};

use crate::table::{
    block::{MAX_ROW_BYTES, READ_BYTES},
    marks::Marks,
};

const CDATA: &[u8] = b"![CDATA[";

pub struct Tag<'a> {
    /// Without its prefix.
    pub name: &'a [u8],
    pub opens: bool,
    pub closes: bool,
    attributes: &'a [u8],
    /// What stands between the previous tag and this one, and what this one holds if it is a CDATA section.
    before: &'a [u8],
    verbatim: &'a [u8],
}

/// Gathers the text of a cell or string, which may come in runs, and without its phonetic guide.
#[derive(Default)]
pub struct Text {
    inside: bool,
    phonetic: bool,
}

/// Gives each tag to `visit`, until that returns false.
#[inline(always)]
pub fn walk(mut xml: impl Read, mut visit: impl FnMut(&Tag<'_>) -> Result<bool>) -> Result<()> {
    let mut buffer = Vec::with_capacity(2 * READ_BYTES);
    while xml.by_ref().take(READ_BYTES as u64).read_to_end(&mut buffer)? > 0 {
        let (mut marks, mut done, mut open) = (Marks::new([b'<', b'>']), 0, None);
        loop {
            let mark = marks.next(&buffer);
            match (buffer.get(mark), open) {
                (None, _) => break,
                (Some(b'<'), None) => open = Some(mark),
                (Some(b'>'), Some(start)) if is_whole(&buffer[start + 1..mark]) => {
                    if !visit(&Tag::new(&buffer[done..start], &buffer[start + 1..mark]))? {
                        return Ok(());
                    }
                    (done, open) = (mark + 1, None);
                }
                (_, Some(start)) => ensure!(mark - start < 1 << 16, "a tag does not end"),
                _ => {}
            }
        }
        buffer.drain(..done);
        ensure!(buffer.len() <= MAX_ROW_BYTES, "a cell is longer than the limit of 4 MiB");
    }
    Ok(())
}

/// Whether a `>` after this ends the tag.
#[inline(always)]
fn is_whole(tag: &[u8]) -> bool {
    match tag {
        [b'/', ..] | [_] | [_, b' ', ..] => true,
        [b'!', b'[', ..] => tag.ends_with(b"]]"),
        [b'!', b'-', ..] => tag.ends_with(b"--"),
        _ => tag.iter().filter(|&&byte| byte == b'"').count() % 2 == 0,
    }
}

impl<'a> Tag<'a> {
    #[inline(always)]
    fn new(before: &'a [u8], tag: &'a [u8]) -> Self {
        let (inner, opens, closes) = match tag {
            [b'/', inner @ ..] => (inner, false, true),
            [inner @ .., b'/'] => (inner, true, true),
            [b'!', ..] => {
                let verbatim = tag.strip_prefix(CDATA).and_then(|rest| rest.strip_suffix(b"]]")).unwrap_or_default();
                return Self { name: &[], opens: false, closes: false, attributes: &[], before, verbatim };
            }
            _ => (tag, true, false),
        };
        let (name, attributes) = inner.split_at(inner.iter().position(|&byte| byte <= b' ').unwrap_or(inner.len()));
        Self { name: local(name), opens, closes, attributes, before, verbatim: &[] }
    }

    /// Names without their prefix, and values as they are spelled.
    #[inline(always)]
    pub fn attributes(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        let mut rest = self.attributes;
        std::iter::from_fn(move || {
            let equals = rest.iter().position(|&byte| byte == b'=')?;
            let (name, (quote, value)) =
                (rest[..equals].trim_ascii(), rest[equals + 1..].trim_ascii_start().split_first()?);
            let end = value.iter().position(|byte| byte == quote)?;
            rest = &value[end + 1..];
            Some((local(name), &value[..end]))
        })
    }

    /// Empty if it is absent.
    pub fn attribute(&self, name: &str) -> Result<String> {
        let mut value = Vec::new();
        unescape(self.attributes().find(|(found, _)| *found == name.as_bytes()).unwrap_or_default().1, &mut value)?;
        Ok(String::from_utf8(value)?)
    }
}

impl Text {
    /// Must see every tag.
    #[inline(always)]
    pub fn gather(&mut self, tag: &Tag<'_>, text: &mut Vec<u8>) -> Result<()> {
        if self.inside {
            unescape(tag.before, text)?;
            if !tag.verbatim.is_empty() {
                text.extend_from_slice(tag.verbatim);
            }
        }
        match tag.name {
            b"t" | b"v" => self.inside = !tag.closes && !self.phonetic,
            b"rPh" => self.phonetic = !tag.closes,
            _ => {}
        }
        Ok(())
    }
}

#[inline(always)]
fn local(name: &[u8]) -> &[u8] {
    name.iter().position(|&byte| byte == b':').map_or(name, |colon| &name[colon + 1..])
}

/// Undoes XML's escapes, and the `_x000D_` with which a workbook spells control characters.
#[inline]
fn unescape(spelled: &[u8], text: &mut Vec<u8>) -> Result<()> {
    if memchr::memchr2(b'&', b'_', spelled).is_none() {
        text.extend_from_slice(spelled);
        return Ok(());
    }
    let spelled = String::from_utf8_lossy(spelled);
    let plain = quick_xml::escape::unescape(&spelled)?;
    let mut rest = &*plain;
    while let Some((before, after)) = rest.split_once("_x") {
        let code =
            after.get(..4).filter(|_| after.get(4..5) == Some("_")).and_then(|code| u32::from_str_radix(code, 16).ok());
        let (letter, after) =
            code.and_then(char::from_u32).map_or(('_', &rest[before.len() + 1..]), |letter| (letter, &after[5..]));
        text.extend_from_slice(before.as_bytes());
        text.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
        rest = after;
    }
    text.extend_from_slice(rest.as_bytes());
    Ok(())
}
