use std::path::Path;

use super::*;
use crate::adapters;

const EXAMPLE: &str = include_str!("../../data/lullbot.example.toml");
const REFERENCE: &str = include_str!("../../docs/settings.md");

fn load(text: &str) -> anyhow::Result<Settings> {
    let settings = Settings::from_source(Source::new(
        Path::new("conf/lullbot.toml"),
        text,
        adapters::id_forms(),
    ))?;
    adapters::configured(&settings).map(|_| settings)
}

fn error(text: &str) -> String {
    format!("{:#}", load(text).err().unwrap())
}

/// The keys that the code takes in a table, from its complaint about one that it does not.
fn keys_of(table: &str) -> Vec<String> {
    let complaint =
        error(&format!("{table}{}no_such_key = 1", if table.is_empty() { "" } else { "." }));
    complaint
        .split_once("expected")
        .unwrap()
        .1
        .split('`')
        .skip(1)
        .step_by(2)
        .map(String::from)
        .collect()
}

#[test]
fn mistakes_name_the_line_the_key_and_the_fix() {
    for (text, words) in [
        (
            "\n[debounce]\nwindw = '1s'",
            "line 3: debounce.windw: unknown key `windw`, expected one of `window`",
        ),
        ("lease.ttl = 10", "lease.ttl: `10` is not a duration; write one such as"),
        ("debounce.window = '20s'", "debounce.window is longer than debounce.max_wait"),
        ("access.owners = [123]", "\"telegram:123\" or \"discord:123\""),
        (
            "# 1\naccess.allow = ['Telegram: @1']",
            "line 2: access.allow: `Telegram: @1` needs a num",
        ),
        ("access = { allow = ['telegram:1'], deny = ['telegram:1'] }", "take it out of one"),
        ("budget.monthly_money = 5", "add [prices."),
        ("model.base_url = 'localhost:11434'", "starts with http://"),
        ("telegram = { token = '1:a', webhook_url = 'https://example.org' }", "webhook_listen"),
        ("language = “th”", "line 1"),
        ("access.owners = ['@shop']", "needs a numeric id, not a name, as in \"telegram:123\""),
        (
            "[model]\npersona = 'x'",
            "line 2: model.persona: `persona` belongs in no table; move it up",
        ),
        ("[telegram]\nwelcome = 'x'", "move it up"),
        ("[prices.m]\ndatabase = 'x'", "move it up"),
        ("[tools]\nlanguage = 'th'", "move it up"),
        ("owners = ['telegram:1']", "`owners` belongs under [access]"),
        (
            "token = '1:a'",
            "under [telegram] or [discord] or [line] or [whatsapp] or [agent] or [admin]",
        ),
        ("model.token = 'x'", "`api_key`"),
        ("knowledge = 'docs'", "write [knowledge] on a line"),
        ("[access]\n[access]", "write each [heading] once"),
        ("knowledge.link = 'https://docs.example.org'", "with {path} in it"),
        ("embeddings.base_url = 'http://localhost:1/v1'", "embeddings.name is not set"),
        ("prices.m.input = 1", "needs `output` too"),
        ("welcome = ' '", "welcome is empty"),
    ] {
        assert!(error(text).contains(words), "{}", error(text));
    }
}

#[test]
fn the_settings_of_each_guide_load_without_a_warning() {
    for text in [
        include_str!("../../examples/shop.toml"),
        include_str!("../../examples/help-channel.toml"),
        include_str!("../../examples/agent.toml"),
    ] {
        let settings = load(text).unwrap();
        check_model_name(&settings).unwrap();
        assert_eq!(warnings(&settings), [""; 0]);
    }
}

#[test]
fn embeddings_are_on_by_themselves_only_at_openai_and_get_no_other_servers_key() {
    let embedder = |text| {
        let endpoint = load(&format!("model.api_key = 'k'\n{text}")).unwrap().embedder()?;
        Some((endpoint.name, endpoint.api_key.is_some()))
    };
    assert_eq!(embedder(""), Some(("text-embedding-3-small".into(), true)));
    assert_eq!(embedder("embeddings.enabled = false"), None);
    assert_eq!(embedder("model.base_url = 'http://localhost:1/v1'"), None);
    assert_eq!(
        embedder("embeddings = { name = 'e', base_url = 'http://localhost:1/v1' }"),
        Some(("e".into(), false))
    );
}

#[test]
fn a_pinned_note_may_be_named_as_the_commands_print_it() {
    assert_eq!(load("notes.pinned = ['shared/hours']").unwrap().notes.pinned, ["hours"]);
}

#[test]
fn no_error_repeats_a_secret() {
    for text in [
        "telegram.token = 1:SECRET",
        "telegram = 'SECRET'",
        "discord.token = 'SECRET'",
        "model.api_key = 'SECRET x'",
        "database = 'mysql://u:SECRET@h'",
    ] {
        assert!(!error(text).contains("SECRET"), "{}", error(text));
    }
}

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("lullbot.toml");
    std::fs::write(
        &file,
        "\u{feff}[model]\r\nbase_url = ' http://localhost:1/v1/ '\r\nname = 'm'\r\n",
    )
    .unwrap();
    std::fs::write(folder.path().join(".env"), "\u{feff}LULLBOT_ADMIN_TOKEN=\"abc\"\r\n").unwrap();
    let settings =
        Settings::from_source(Source::read(Some(&file), adapters::id_forms()).unwrap()).unwrap();
    assert_eq!(settings.model.endpoint().base_url, "http://localhost:1/v1");
    assert_eq!(settings.admin.token.unwrap().expose(), "abc");
    assert!(
        matches!(settings.database, Database::File(path) if path == folder.path().join("data/lullbot.db"))
    );
}

#[test]
fn the_reference_and_the_example_have_every_key() {
    let uncommented: String =
        EXAMPLE.lines().map(|line| line.trim_start_matches("#~ ").to_owned() + "\n").collect();
    load(&uncommented).unwrap();
    let example: toml::Table = uncommented.parse().unwrap();
    let mut documented: Vec<_> =
        REFERENCE.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
    let tables =
        keys_of("").into_iter().chain(adapters::PLATFORMS.map(|platform| platform.name.into()));
    for table in tables {
        let keys = match table.as_str() {
            _ if !example[&table].is_table() => vec![table.clone()],
            "transcription" => vec![table.clone()],
            "rooms" | "prices" | "tools" => keys_of(&format!("{table}.'telegram:1'"))
                .iter()
                .map(|key| format!("{table}.*.{key}"))
                .collect(),
            _ => keys_of(&table).iter().map(|key| format!("{table}.{key}")).collect(),
        };
        for key in keys {
            let step = |value: &toml::Value, step| match step {
                "*" => {
                    let all = value.as_table()?.values().filter_map(toml::Value::as_table);
                    Some(toml::Table::from_iter(all.flat_map(Clone::clone)).into())
                }
                _ => value.get(step).cloned(),
            };
            assert!(
                key.split('.')
                    .try_fold(example.clone().into(), |value, name| step(&value, name))
                    .is_some(),
                "the example lacks {key}"
            );
            documented.remove(
                documented
                    .iter()
                    .position(|row| *row == key)
                    .unwrap_or_else(|| panic!("the reference lacks {key}")),
            );
        }
    }
    assert_eq!(documented, [""; 0], "the reference has keys that the code does not");
}

#[test]
fn the_example_shows_the_defaults() {
    let (example, default) = (load(EXAMPLE).unwrap(), Settings::default());
    let shown = |settings: &Settings| {
        let Settings { retention, debounce, lease, groups, limits, model, .. } = settings;
        let times = (
            retention,
            debounce.window,
            debounce.max_wait,
            debounce.max_stall,
            lease.ttl,
            groups.away_after,
        );
        let sizes = (
            groups.context_messages,
            limits.waiting_messages,
            limits.messages_per_minute,
            limits.answer_characters,
            limits.file_megabytes,
        );
        format!("{times:?} {sizes:?} {} {:?}", model.slots(), model.endpoint())
    };
    assert_eq!(shown(&example), shown(&default));
}
