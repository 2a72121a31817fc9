//! The secrets in a tool server's settings. Servers quote what they were given, so all that one says
//! passes through [`Secrets::hide_in`] before the model or the log gets it.

use percent_encoding::percent_decode_str;

use crate::settings::ToolServer;

/// A shorter secret may be an ordinary word, so it is hidden only where it stands as it was given.
const SHORTEST_HIDDEN_ANYWHERE: usize = 8;
const HIDDEN: &str = "[hidden]";

/// Each text to look for, with what takes its place. The longest is first.
pub struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn of(server: &ToolServer) -> Self {
        let mut secrets = Self(Vec::new());
        for (name, value) in server.env.iter().flatten() {
            secrets.add_setting(name, value.expose());
        }
        for (name, value) in server.headers.iter().flatten() {
            secrets.add_setting(name, value.expose());
            let token = last_word(value.expose());
            if token.len() >= 16 && token.contains(char::is_numeric) {
                secrets.add("", token, "");
            }
        }
        for value in &server.variables {
            secrets.add("", value.expose(), "");
        }
        let mut option = "";
        for argument in &server.args {
            secrets.add_setting(option, argument);
            if let Some((header, value)) = argument.split_once(':') {
                secrets.add_setting(header, value.trim());
            }
            option =
                if argument.starts_with('-') && !argument.contains('=') { argument } else { "" };
        }
        if let Some(url) = &server.url {
            secrets.add("", url.0.as_str(), "");
            secrets.add_setting("", url.0.as_str());
        }
        secrets.0.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
        secrets
    }

    pub fn hide_in(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, (secret, hidden)| text.replace(secret, hidden))
    }

    /// The value is a secret if its name says so. It may also hold one: as the password of an address,
    /// or as `password=...` in a query or a connection string.
    fn add_setting(&mut self, name: &str, value: &str) {
        if names_a_secret(name) {
            self.add("", value, "");
            self.add("", last_word(value), "");
        }
        // MySQL's `user:password@host` and Oracle's `user/password@host` have no scheme.
        if let Some((user, _)) = value.rsplit_once('@').filter(|_| !value.contains("://"))
            && let Some(at) = user.rfind([':', '/'])
            && !user.starts_with(['@', '/', '.'])
        {
            let (mark, password) = user.split_at(at).1.split_at(1);
            self.add(mark, password, "@");
        }
        for after_scheme in value.split("://").skip(1) {
            // People paste passwords without escaping them, so this cannot go by a URL's grammar.
            let Some((user, _)) = after_scheme.rsplit_once('@') else { continue };
            match user.split_once(':') {
                Some((_, password)) => self.add(":", password, "@"),
                None => self.add("//", user, "@"),
            }
        }
        for (key, value) in
            value.split(['?', '&', ';', ' ']).filter_map(|pair| pair.split_once('='))
        {
            if names_a_secret(key) {
                self.add(&format!("{key}="), value, "");
            }
        }
    }

    /// `before` and `after` are what stood around the secret.
    fn add(&mut self, before: &str, secret: &str, after: &str) {
        for secret in [secret.into(), percent_decode_str(secret).decode_utf8_lossy()] {
            if secret.len() >= SHORTEST_HIDDEN_ANYWHERE {
                self.0.push((secret.into(), HIDDEN.into()));
            } else if !secret.is_empty() && !before.is_empty() {
                self.0
                    .push((format!("{before}{secret}{after}"), format!("{before}{HIDDEN}{after}")));
            }
        }
    }
}

/// Without a scheme such as `Bearer`.
fn last_word(value: &str) -> &str {
    value.rsplit(' ').next().unwrap_or(value)
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_uppercase().replace("AUTHORIZATION", "AUTH").replace("AUTHOR", "");
    let words = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH", "COOKIE", "CREDENTIAL"];
    name.ends_with("PWD") || words.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_secrets_are_hidden() {
        for (server, said, shown) in [
            ("env.GIT_AUTHOR_NAME = 'The Hatmakers'", "Hatmakers", "Hatmakers"),
            ("env.DB_PASS = 'swordfish'", "is swordfish", "is [hidden]"),
            ("headers.Authorization = 'Bearer open-sesame'", "open-sesame", "[hidden]"),
            ("headers.X-Venue = 'Trattoria'", "Trattoria", "Trattoria"),
            ("headers.X-Id = 'a1b2c3d4e5f6a7b8'", "a1b2c3d4e5f6a7b8", "[hidden]"),
            ("env.DB = 'pg://shop:sword%40fish@db/a'", "shop, sword@fish", "shop, [hidden]"),
            ("env.DB = 'pg://shop:s/w#r@dfish@db'", "shop:s/w#r@dfish@db", "shop:[hidden]@db"),
            (
                "env.DB = 'redis://:hat@db'",
                "a hat at redis://:hat@db",
                "a hat at redis://:[hidden]@db",
            ),
            ("env.DSN = 'https://0123456789@logs/1'", "0123456789", "[hidden]"),
            (
                "env.DB = 'Server=db;User=shop;Pwd=hat'",
                "User=shop;Pwd=hat",
                "User=shop;Pwd=[hidden]",
            ),
            ("env.API = 'https://a.test/?page=1&api_key=swordfish'", "swordfish", "[hidden]"),
            ("args = ['pg://shop:swordfish@db']", "swordfish", "[hidden]"),
            (
                "args = ['--token', 'swordfish', 'catalogue']",
                "swordfish catalogue",
                "[hidden] catalogue",
            ),
            ("env.DB_PASS = 'a long pass word'", "is a long pass word", "is [hidden]"),
            ("args = ['--header', 'Authorization: Bearer swordfish']", "swordfish", "[hidden]"),
            ("env.DB = 'shop:hat@tcp(db)/a'", "shop:hat@tcp", "shop:[hidden]@tcp"),
            ("env.DB = 'jdbc:oracle:thin:shop/swordfish@db'", "swordfish", "[hidden]"),
            ("args = ['@shop/catalogue@1']", "the catalogue", "the catalogue"),
            ("args = ['--api-key=swordfish']", "swordfish", "[hidden]"),
            ("url = 'https://a.test/mcp?key=swordfish'", "bad key swordfish", "bad key [hidden]"),
        ] {
            assert_eq!(Secrets::of(&toml::from_str(server).unwrap()).hide_in(said), shown);
        }
    }
}
