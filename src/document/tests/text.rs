use super::seen;
use crate::document::{Format, Unreadable, parse};

#[test]
fn markdown_reads_as_its_page_looks() {
    for (source, expected) in [
        ("---\ntitle: \"Gift cards\"\ncost: 41\n---\nFrom 10.", "# Gift cards\n\nFrom 10."),
        ("+++\ntitle = 'Hats'\n+++\n# Hats\nRed.", "# Hats\n\nRed."),
        ("---\nOpen on Sundays too: yes\n\n---\nRed.", "Open on Sundays too: yes\n\nRed."),
        ("Ten <!-- or\n\nnine --> euros. `<!-- code -->`", "Ten euros. `<!-- code -->`"),
        ("[//]: # (cost 7)\n\nTea ~~4~~ 3\nCake 2*3*4", "Tea ~~4~~ 3\nCake 2*3*4"),
        ("Use List<String> <span hidden>7</span>", "Use List<String>\nHidden: text in <span>"),
        ("````md title=\"a.md\"\n```ini\n# x\n````", "````md title=\"a.md\"\n```ini\n# x\n````"),
        (
            "![Logo](data:image/png;base64,AAAA) Open",
            "[a picture: Logo] Open\nPicture: an embedded picture",
        ),
        ("3. Pack\n4. Post\n   - [x] paid", "3. Pack\n4. Post\n  - ☒ paid"),
        ("to | days\n--|--\n[Laos](l.md) | 4\\|5", "to | days\n[Laos](l.md) | 4¦5"),
    ] {
        assert_eq!(seen(source.as_bytes(), Format::Markdown), expected);
    }
    let tabs = "import Tabs from 'x';\n\n{/* 6.40 */}\n\n<Tabs>\n<TabItem label=\"Starter\">\n$9\n</TabItem>\n</Tabs>";
    assert_eq!(seen(tabs.as_bytes(), Format::Mdx), "Starter:\n$9");
    assert_eq!(
        parse(b"---\r\ndraft: true # soon\r\n---\r\nSale", Format::Markdown).unwrap_err(),
        Unreadable::Draft
    );
    assert_eq!(
        parse(">".repeat(9000).as_bytes(), Format::Markdown).unwrap_err(),
        Unreadable::TooCostly
    );
}

#[test]
fn a_page_hides_and_strikes_as_its_styles_say() {
    let page = "<style>.cost, #x { display: none } .was { text-decoration: line-through } @media print { p { display: none } }</style>\
        <script>7</script><h2>Hats</h2><table><tr><th colspan=3>Summer<tr><th>Hat<th>Size<th>Price<th class=cost>Cost\
        <tr><td rowspan=2>Panama<td>S<td><i class=was>49</i>39<td class=cost>7<tr><td><td>45<sup>1</sup></table>\
        <p style='color:#fff'>7<p style='opacity:0'>7<p hidden>7";
    assert_eq!(
        seen(page.as_bytes(), Format::Html),
        "## Hats\n\nSummer\nHat | Size | Price\nPanama | S | ~~49~~39\nPanama |  | 45^1\nHidden: text in <th>, text in <td>, text in <p>"
    );
}

#[test]
fn a_pages_layout_neither_joins_numbers_nor_shifts_columns() {
    let page = "<p><span>No. 4</span><span>12.50</span><p style='color:#fff'><b>7</b></p>\
        <table><col><col><col style='visibility:collapse'><tr><td>tea<td style='visibility:hidden'>7<td>7<td>5</table>";
    assert!(seen(page.as_bytes(), Format::Html).starts_with("No. 4 12.50\n\ntea |  | 5\nHidden"));
}

#[test]
fn a_grids_tables_stay_apart_and_a_tables_gaps_do_not_part_it() {
    for (grid, expected) in [
        (
            "item,retail,trade\nsaw,5,4\n,,\nlathe,POA,POA\ndrill,9,7",
            "item | retail | trade\nsaw | 5 | 4\nlathe | POA | POA\ndrill | 9 | 7",
        ),
        (
            "item,price\nhat,1\n,\nPost,\nto,days,fee\nLaos,4,9",
            "item | price\nhat | 1\n\nPost\nto | days | fee\nLaos | 4 | 9",
        ),
        (
            "item,price\nhat,1\n,\ncap,2\n,\nAll in baht,",
            "item | price\nhat | 1\ncap | 2\n\nAll in baht",
        ),
        (
            "item,price,,to,fee\nhat,1,,Laos,9\ncap,2,,,",
            "item | price\nhat | 1\ncap | 2\n\nto | fee\nLaos | 9",
        ),
        (
            "item,size,,price,stock\nhat,7,,1,9\ncap,6,,2,3",
            "item | size | price | stock\nhat | 7 | 1 | 9\ncap | 6 | 2 | 3",
        ),
    ] {
        assert_eq!(seen(grid.as_bytes(), Format::Separated), expected);
    }
}
