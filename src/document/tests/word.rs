use super::{seen, zipped};
use crate::document::Format;

const STYLES: &str = "<styles><style styleId='a'><name val='heading 1'/><pPr><numPr><numId val='1'/></numPr></pPr></style>\
    <style styleId='b'><basedOn val='a'/></style><style styleId='secret'><rPr><vanish/></rPr></style>\
    <style styleId='aside'><basedOn val='secret'/></style></styles>";
const NUMBERING: &str = "<numbering><abstractNum abstractNumId='0'><lvl ilvl='0'><lvlText val='%1.'/></lvl>\
    <lvl ilvl='1'><numFmt val='lowerLetter'/><lvlText val='%1.%2)'/></lvl></abstractNum><num numId='1'><abstractNumId val='0'/></num>\
    <num numId='2'><abstractNumId val='0'/><lvlOverride ilvl='0'><startOverride val='10'/></lvlOverride></num></numbering>";

/// `{words}` stands for a plain run.
fn read(body: &str) -> String {
    let body = body.replace('{', "<r><t>").replace('}', "</t></r>");
    let file = zipped(&[
        ("_rels/.rels", "<R><R Id='a' Type='x/officeDocument' Target='/word/main.xml'/></R>"),
        ("word/_rels/main.xml.rels", "<R><R Id='h' Type='x/header' Target='header1.xml'/></R>"),
        ("word/main.xml", &format!("<document>{body}</document>")),
        ("word/styles.xml", STYLES),
        ("word/numbering.xml", NUMBERING),
        ("word/header1.xml", "<hdr><p><r><t>Hat shop</t></r></p></hdr>"),
        (
            "word/footnotes.xml",
            "<footnotes><footnote id='7'><p><r><t>On weekdays</t></r></p></footnote></footnotes>",
        ),
    ]);
    seen(&file, Format::Office)
}

#[test]
fn hidden_struck_and_deleted_text_is_never_current() {
    for format in ["<vanish/>", "<rStyle val='aside'/>", "<color val='FFFFFF'/>", "<sz val='2'/>"] {
        assert_eq!(
            read(&format!("<p>{{Tea}}<r><rPr>{format}</rPr><t>7</t></r></p>")),
            "Tea\nHidden: some text"
        );
    }
    assert_eq!(
        read(
            "<p><pPr><shd fill='000080'/></pPr><r><rPr><color val='FFFFFF'/></rPr><t>Tea</t></r></p>"
        ),
        "Tea"
    );
    let struck = "<r><rPr><strike/></rPr><t>4</t></r><r><rPr><dstrike/></rPr><t>9</t></r>";
    assert_eq!(read(&format!("<p>{struck}<del>{{7}}</del><ins>{{39}}</ins></p>")), "~~49~~39");
    assert_eq!(read("<p>{Tea}</p><sectPr><headerReference type='first' id='h'/></sectPr>"), "Tea");
    assert_eq!(
        read("<p>{Tea}</p><sectPr><headerReference type='default' id='h'/></sectPr>"),
        "Hat shop\n\nTea"
    );
}

#[test]
fn headings_and_lists_are_numbered_as_word_counts() {
    let item = |list, level| {
        format!("<p><pPr><numPr><numId val='{list}'/><ilvl val='{level}'/></numPr></pPr>{{x}}</p>")
    };
    let body = format!(
        "<p><pPr><pStyle val='b'/></pPr>{{Post}}</p>{}",
        [item(1, 1), item(1, 1), item(1, 0), item(2, 0), item(2, 0)].concat()
    );
    assert_eq!(
        read(&body).replace("\n\n", "\n"),
        "# 1. Post\n  1.a) x\n  1.b) x\n2. x\n10. x\n11. x"
    );
}

#[test]
fn notes_boxes_signs_and_equations_are_read() {
    for (inside, expected) in [
        ("{45}<r><footnoteReference id='7'/></r>", "45[^1]\n\n[^1]: On weekdays"),
        ("<r><sym font='Wingdings' char='F0FC'/><sym font='Symbol' char='F0B1'/></r>", "✓±"),
        ("<r><rPr><rFonts ascii='Wingdings'/></rPr><t>û</t></r>", "✗"),
        (
            "<r><fldChar><ffData><checkBox><default val='0'/><checked/></checkBox></ffData></fldChar></r>",
            "☒",
        ),
        (
            "<r><AlternateContent><Choice><txbxContent><p>{Sale}</p></txbxContent></Choice><Fallback><txbxContent><p>{Sale}</p></txbxContent></Fallback></AlternateContent></r>",
            "Sale",
        ),
        (
            "<oMath><rad><e><sSup><e>{b}</e><sup>{2}</sup></sSup></e></rad><f><num>{1}</num><den>{2a}</den></f></oMath>",
            "√(b^2) 1/(2a)",
        ),
    ] {
        assert_eq!(read(&format!("<p>{inside}</p>")), expected);
    }
}

#[test]
fn a_cell_stays_in_its_column() {
    let cell = |format, text| format!("<tc><tcPr>{format}</tcPr><p>{{{text}}}</p></tc>");
    let rows = [
        [cell("", "soup"), cell("", ""), cell("", "4")].concat(),
        [cell("<vMerge/>", ""), cell("<gridSpan val='2'/>", "5")].concat(),
        format!("<trPr><gridBefore val='1'/></trPr>{}{}", cell("", "6"), cell("", "7")),
        format!("<trPr><del/></trPr>{}{}", cell("", "gone"), cell("", "8")),
    ];
    let table = format!("<tbl><tr>{}</tr></tbl>", rows.join("</tr><tr>"));
    assert_eq!(
        read("<p>{\tS\tL}</p><p>{tea\t\t3}</p><p>{cola\t1\t2}</p>"),
        "| S | L\ntea |  | 3\ncola | 1 | 2"
    );
    assert_eq!(read(&table), "soup |  | 4\nsoup | 5 | 5\n| 6 | 7");
}
