//! Each test makes its own file, and compares what is read with what a person would see.

mod pdf;
mod sheet;
mod text;
mod word;

use std::io::{Cursor, Write};

use super::{Format, parse};

/// The document's text, and then a line for each omission.
fn seen(file: &[u8], format: Format) -> String {
    let document = parse(file, format).unwrap();
    let omissions = document
        .omissions
        .iter()
        .map(|omission| format!("\n{:?}: {}", omission.cause, omission.where_it_is()));
    format!("{document}{}", String::from_iter(omissions))
}

fn zipped(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
