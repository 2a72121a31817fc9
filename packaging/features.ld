/* Each line gathers the functions of one feature, by the crates and modules in their names.
   A name that is missing or out of date costs some memory, and nothing else. */
SECTIONS {
    .text.features : {
        *(.text.*rmcp* .text.*lullbot*mcp*)
        *(.text.*tantivy* .text.*bitpacking* .text.*lullbot*knowledge*)
        *(.text.*calamine* .text.*lopdf* .text.*pdf_extract* .text.*xml* .text.*3zip* .text.*zip..*)
        *(.text.*5image* .text.*image..* .text.*image_webp* .text.*zune* .text.*3png* .text.*png..*)
        *(.text.*postgres*)
        *(.text.*serenity* .text.*tungstenite* .text.*discord*)
        *(.text.*axum* .text.*similar* .text.*lullbot*admin* .text.*lullbot*report*)
        *(.text.*lullbot*agent*)
        *(.text.*rustyline* .text.*dialoguer* .text.*crossterm* .text.*comfy_table* .text.*doctor*)
        *(.text.*regex* .text.*aho_corasick* .text.*addr2line* .text.*gimli*)
        *(.text.*rustls* .text.*webpki*)
    }
} INSERT AFTER .text;
