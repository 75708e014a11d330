use std::io::Write;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

fn open(content: &[u8]) -> Result<Table> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(content)?;
    Table::open(
        file.path(),
        &Options { scratch: Some(std::env::temp_dir()), ..Options::default() },
        &["user_id", "note"],
    )
}

/// The line, user and note of each row, which must be the same when it is read again.
fn read(content: &[u8]) -> Result<Vec<(u32, String, String)>> {
    let table = open(content)?;
    let (user, note) = (table.required_column(&["user_id"])?, table.required_column(&["note"])?);
    let values = |row: Row<'_>| Ok((row.place.line, row.text(user)?.to_owned(), row.text(note)?.to_owned()));
    let mut rows = Vec::new();
    table.for_each_row(|row| values(row).map(|values| rows.push((row.place, values))))?;
    for (place, first) in &rows {
        assert_eq!(&table.row_at(*place, values)?, first);
    }
    Ok(rows.into_iter().map(|(_, values)| values).collect())
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn every_spelling_gives_the_same_rows() {
    let utf16: Vec<u8> = "\u{feff}user_id\tnote\r\n7\ta\r\n8\t\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&[u8], [u32; 2]); 17] = [
        (b"user_id,note\n7,a\n8,", [2, 3]),
        (b"user_id,note\r7,a\r8,\r", [2, 3]),
        (b"\xef\xbb\xbfsep=;\r\nUser ID;NOTE\r\n7;a\r\n8;\r\n", [3, 4]),
        (b"Users, by id\n\n\"userId\", \"note\"\n\"7\", \"a\",\"\"\n,,\n\"8\",\"\"\nTotal,\nMade today\n", [4, 6]),
        (b"user_id|note\n`7|\ta\n=\"8\"|`\n(2 rows)\n", [2, 3]),
        (b"user_id,other,note\n7,\"two\nlines \xff\",a\n8,5\" disk,\n", [2, 4]),
        (b"#_#user_id#_#note#_#\n#_#7#_#a#_#\n\n#_#8#_#null#_#\n", [2, 4]),
        (b"user_id#_#note#_#\r\n7#_#a#_#\r\n#_#8#_##_#", [2, 3]),
        (br#"[{"user_id":7,"note":"\u0061"},{"note":null,"user_id":"8","x":{"y":["}"]}}]"#, [1, 2]),
        (b"[\n {\n  \"user_id\": 7,\n  \"note\": \"a\"\n },\n {\"user_id\": 8}\n]\n", [2, 6]),
        (b"{\"user_id\":7,\"note\":\"a\",\"x\":\"\xff\"}\n\n{\"user_id\":8}\n", [1, 3]),
        (br#"{"ok":true,"data":[{"user_id":7,"note":"a"},{"user_id":8}],"next":null}"#, [1, 2]),
        ("user_id,note\n\u{a0}7,a\u{200b}\n8,\n总笔数,总金额\n`2,`0\n".as_bytes(), [2, 3]),
        (b"note,user_id (internal)\na,7\n,8\n", [2, 3]),
        (&utf16, [2, 3]),
        (&gzip(&utf16), [2, 3]),
        (&[gzip(b"user_id,note\n7,a\n"), gzip(b"8,\n")].concat(), [2, 3]),
    ];
    for (content, [first, second]) in cases {
        let expected = [(first, "7".into(), "a".into()), (second, "8".into(), String::new())];
        assert_eq!(read(content).unwrap(), expected, "{}", content.escape_ascii());
    }
}

#[test]
fn a_damaged_file_is_refused_with_its_line() {
    let long = [b"user_id,note\n7,\"".as_slice(), &vec![b'a'; 5 << 20]].concat();
    let deep = format!("{{\"user_id\":7,\"note\":{}{}}}", "[".repeat(99), "]".repeat(99));
    let cases: [(&[u8], &str); 14] = [
        (b"", "empty"),
        (b"\xef\xbb\xbf\n\n", "empty"),
        (b"user_id,note\n7,a\n8", "line 3: the row ends before its column \"note\""),
        (b"user_id,note\n7,a,b\n", "line 2 has 3 cells"),
        (b"user_id,note\n7,\"a\n8,b\n", "line 2: a quote opens and never closes"),
        (b"user_id,note\n7,\"a\n8,\"b\"\n", "line 2: a quote opens and runs on to line 3"),
        (b"user_id,note\n7,\xff\n", "--encoding"),
        (b"\xd3\xc3\xbb\xa7,note\n7,a\n", "--encoding"),
        (b"user_id,note,note\n7,a,b\n", "rename one"),
        (b"[{\"user_id\":7,\"note\":1},\n", "line 2: the array never closes"),
        (b"{\"user_id\":7,\"note\":1,\"note\":2}", "twice"),
        (&gzip(b"user_id,note\n7,a\n")[..25], "cut short"),
        (&long, "line 2 is longer than the limit"),
        (deep.as_bytes(), "nested deeper"),
    ];
    for (content, expected) in cases {
        let message = format!("{:#}", read(content).unwrap_err());
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn rows_survive_the_cuts_between_blocks() {
    let mut random = StdRng::seed_from_u64(1);
    let pieces = ["\"", ",", "\n", "\\", "{", "}", "é", "text ", "]"];
    let notes: Vec<String> = (0..6_000)
        .map(|_| {
            format!(
                "a{}z",
                (0..random.random_range(0..150)).map(|_| pieces[random.random_range(0..9)]).collect::<String>()
            )
        })
        .collect();
    let mut csv = csv::Writer::from_writer(b"user_id,note\n".to_vec());
    notes.iter().for_each(|note| csv.write_record(["7", note]).unwrap());
    let csv = csv.into_inner().unwrap();
    let json: Vec<_> = notes.iter().map(|note| serde_json::json!({"user_id": 7, "note": note})).collect();
    let last_csv_line =
        1 + notes.len() + notes[..notes.len() - 1].iter().map(|note| note.matches('\n').count()).sum::<usize>();

    for (content, last_line) in [
        (gzip(&csv), last_csv_line),
        (csv, last_csv_line),
        (serde_json::to_vec(&json).unwrap(), notes.len()),
        (serde_json::to_vec_pretty(&json).unwrap(), 4 * notes.len() - 2),
    ] {
        let rows = read(&content).unwrap();
        assert!(rows.iter().map(|(_, _, note)| note).eq(&notes));
        assert_eq!(rows.last().unwrap().0 as usize, last_line);
    }
}

#[test]
fn a_workbook_is_read_from_the_sheet_with_the_header() {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    workbook.add_worksheet().write(0, 0, "Cover").unwrap();
    let sheet = workbook.add_worksheet();
    sheet.write_row(2, 1, ["User ID", "Note"]).unwrap().write_row(3, 1, [7.0, 0.1]).unwrap().write(5, 1, "8").unwrap();
    let rows = read(&workbook.save_to_buffer().unwrap()).unwrap();
    assert_eq!(rows, [(4, "7".into(), "0.1".into()), (6, "8".into(), String::new())]);

    workbook.add_worksheet().write_row(0, 0, ["user_id", "note"]).unwrap();
    assert!(format!("{:#}", read(&workbook.save_to_buffer().unwrap()).unwrap_err()).contains("--sheet"));
}

#[test]
fn each_kind_of_cell_is_spelled_as_it_was_typed() {
    use rust_xlsxwriter::{ExcelDateTime, Format, Formula};
    let (plain, shown_as) = (Format::new(), |code: &str| Format::new().set_num_format(code));
    let time = ExcelDateTime::parse_from_str("2026-12-01 23:58:00").unwrap();
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet().set_name("a>b & c").unwrap();
    sheet.write_row(0, 26, ["user_id", "note"]).unwrap().write(1, 27, "<a> & _x0041_ \u{1}.").unwrap();
    sheet.write_rich_string(2, 27, &[(&plain, "in "), (&plain.clone().set_bold(), "runs")]).unwrap();
    sheet.write_with_format(3, 27, &time, &shown_as("dd/mm/yy hh:mm")).unwrap();
    sheet.write_with_format(4, 27, 60996.572739, &shown_as("[Red][>5]#,##0.00 \"USD\"")).unwrap();
    sheet.write(5, 27, Formula::new("1/0").set_result("#DIV/0!")).unwrap().write(6, 27, 1e-7).unwrap();
    // Enough rows for tags to straddle the reads.
    sheet.write_column(7, 27, (0..9_000).map(|n| format!("{n:040}"))).unwrap();

    let notes: Vec<_> = read(&workbook.save_to_buffer().unwrap()).unwrap().into_iter().map(|row| row.2).collect();
    assert_eq!(
        notes[..6],
        ["<a> & _x0041_ \u{1}.", "in runs", "2026-12-01 23:58:00", "60996.572739", "#DIV/0!", "0.0000001"]
    );
    assert!(notes[6..].iter().cloned().eq((0..9_000).map(|n| format!("{n:040}"))));
}

#[test]
fn a_sheet_written_by_a_program_is_read_unless_it_is_cut_short() {
    let sheet = "<x:sheetData><x:row><x:c t='inlineStr'><x:is><x:t>user_id</x:t><x:rPh><x:t>guide</x:t></x:rPh></x:is></x:c>\
                 <x:c/><x:c t='str'><x:v><![CDATA[note]]></x:v></x:c></x:row><!-- a > b --><x:row/>\
                 <x:row><x:c><x:v>7.0</x:v></x:c><x:c r='C3'><x:v>1.922339758513678164</x:v></x:c></x:row></x:sheetData>";
    let workbook = |sheet: &str| {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (name, part) in [
            ("xl/workbook.xml", r#"<sheet name="One" r:id="a"/>"#),
            ("xl/_rels/workbook.xml.rels", r#"<Relationship Id="a" Type="types/worksheet" Target="/one.xml"/>"#),
            ("one.xml", sheet),
        ] {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(part.as_bytes()).unwrap();
        }
        zip.finish().unwrap().into_inner()
    };
    assert_eq!(read(&workbook(sheet)).unwrap(), [(3, "7".into(), "1.922339758513678164".into())]);
    assert!(format!("{:#}", read(&workbook(&sheet[..sheet.len() - 20])).unwrap_err()).contains("cut short"));
}

#[test]
fn the_digest_is_that_of_the_stored_bytes() {
    let stored = gzip(b"user_id,note\n7,a\n");
    let table = open(&stored).unwrap();
    table.for_each_row(|_| Ok(())).unwrap();
    assert_eq!(
        table.digest().unwrap(),
        Digest { bytes: stored.len() as u64, blake3: blake3::hash(&stored).to_string() }
    );
}
