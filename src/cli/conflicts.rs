//! `lullbot conflicts`.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use super::{
    output::{self, remark, say},
    period::{self, Period},
};
use crate::{
    records::{
        ConflictKind, Waste,
        reports::{
            Filter,
            log::{ConflictRow, LogPosition, Page},
        },
    },
    report::{
        self, View, count, ratio,
        summary::{self, Figure, Summary},
    },
    settings::Settings,
    store::{IfMissing, Store},
    support::time::SECOND,
};

const TABLE_ROWS: u32 = 50;
const PAGE: u32 = 20_000;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    period: Period,
    /// Only these kinds, separated by commas
    #[arg(long, value_delimiter = ',', value_parser = report::parse_kind)]
    kind: Vec<ConflictKind>,
    /// Only this conversation, person or group, by id or by name
    #[arg(long, value_name = "WHO", allow_negative_numbers = true)]
    conversation: Option<String>,
    /// Only the latest so many [default: 50 in a table, otherwise all]
    #[arg(long, short = 'n')]
    limit: Option<u32>,
    /// Keep printing conflicts as they happen
    #[arg(long, short, conflicts_with = "summary")]
    follow: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
    /// Print CSV that is safe to open in a spreadsheet
    #[arg(long, conflicts_with_all = ["json", "summary"])]
    csv: bool,
    /// Sum up rates, waste and the trend [default period: 7d]
    #[arg(long)]
    summary: bool,
}

pub async fn conflicts(settings: &Settings, options: Options) -> anyhow::Result<()> {
    let store = Store::open(&settings.database, IfMissing::Fail).await?;
    let (view, mut filter) = (
        View::of(settings),
        Filter { kinds: options.kind.clone(), ..options.period.filter(settings)? },
    );
    if let Some(written) = &options.conversation {
        filter.who = Some(period::find(&store, settings, written).await?.who);
    }
    if options.summary {
        let zone = view.zone.clone();
        let summary = store.report(move |tx| summary::summarise(tx, &filter, &zone)).await?;
        return Ok(if options.json {
            say!("{}", serde_json::to_string(&summary)?)
        } else {
            print_summary(&summary, &view)
        }?);
    }
    let format = match (options.json, options.csv) {
        (true, _) => Format::Json,
        (_, true) => Format::Csv,
        _ => Format::Table,
    };
    let mut reader = Reader { store, filter, format, view, recent: BTreeSet::new() };
    format.print_header()?;
    match options.limit.or((format == Format::Table).then_some(TABLE_ROWS)) {
        Some(most) => reader.print_latest(most, options.follow).await?,
        None => reader.print_after(None).await?,
    }
    if !options.follow {
        return Ok(());
    }
    loop {
        tokio::time::sleep(SECOND / 4).await;
        reader.print_after(reader.recent.first().copied()).await?;
    }
}

struct Reader {
    store: Store,
    filter: Filter,
    format: Format,
    view: View,
    /// The last seconds' entries. Transactions on a server may commit out of order, so following
    /// reads these again, and prints what is new among them.
    recent: BTreeSet<LogPosition>,
}

impl Reader {
    async fn page(&self, page: Page, most: u32) -> anyhow::Result<Vec<ConflictRow>> {
        let (filter, shows_text) = (self.filter.clone(), self.view.shows_text);
        let read = self
            .store
            .report(move |tx| report::conflicts::page(tx, &filter, page, most, shows_text));
        Ok(read.await?)
    }

    async fn print_latest(&mut self, most: u32, is_following: bool) -> anyhow::Result<()> {
        let mut entries = self.page(Page::Before(None), most.saturating_add(1)).await?;
        let left_out = if entries.len() > most as usize { entries.pop() } else { None };
        self.recent.extend(left_out.as_ref().map(ConflictRow::place));
        entries.reverse();
        self.print(&entries)?;
        if self.format == Format::Table && !is_following {
            let kinds: BTreeSet<_> = entries.iter().map(|entry| entry.kind).collect();
            say!("{}", if kinds.is_empty() { "No conflicts." } else { "" })?;
            kinds.into_iter().try_for_each(|kind| say!("{kind}: {}", kind.meaning()))?;
            left_out.inspect(|_| remark("There are older ones. --limit shows more."));
        }
        Ok(())
    }

    async fn print_after(&mut self, mut after: Option<LogPosition>) -> anyhow::Result<()> {
        loop {
            let mut entries = self.page(Page::After(after), PAGE).await?;
            let is_last = entries.len() < PAGE as usize;
            after = entries.last().map(ConflictRow::place);
            entries.retain(|entry| !self.recent.contains(&entry.place()));
            self.print(&entries)?;
            if is_last {
                return Ok(());
            }
        }
    }

    fn print(&mut self, entries: &[ConflictRow]) -> anyhow::Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        entries.iter().try_for_each(|entry| self.format.print(entry, &self.view, &mut out))?;
        self.recent.extend(entries.iter().map(ConflictRow::place));
        let newest = self.recent.last().map(|place| place.0).unwrap_or_default();
        while self.recent.iter().nth(1).is_some_and(|second| newest.since(second.0) > SECOND * 5) {
            self.recent.pop_first();
        }
        Ok(out.flush()?)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Table,
    Json,
    Csv,
}

impl Format {
    fn print_header(self) -> io::Result<()> {
        match self {
            Self::Table => say!(
                "{:23}  {:16}  {:24}  {:>13}  detail",
                "when",
                "kind",
                "conversation",
                "wasted tokens"
            ),
            Self::Csv => say!(
                "at,kind,conversation,wasted_tokens,wasted_tokens_max,wasted_cost,wasted_cost_max,estimated,note,detail,wasted_unpriced_calls"
            ),
            Self::Json => Ok(()),
        }
    }

    fn print(self, entry: &ConflictRow, view: &View, out: &mut impl Write) -> io::Result<()> {
        let ConflictRow { at, kind, waste, detail, .. } = entry;
        let [conversation, note] =
            [&entry.conversation, &entry.note].map(|text| text.as_deref().unwrap_or_default());
        match self {
            Self::Json => serde_json::to_writer(&mut *out, entry)
                .map_err(io::Error::from)
                .and_then(|()| writeln!(out)),
            Self::Table => {
                let (when, who) = (
                    at.in_zone(&view.zone, "%Y-%m-%d %H:%M:%S %Z"),
                    if conversation.is_empty() { "-" } else { conversation },
                );
                let detail = output::tame(&if note.is_empty() {
                    detail.clone()
                } else {
                    format!("{note}: {detail}")
                });
                writeln!(
                    out,
                    "{when}  {kind:16}  {who:24}  {:>13}  {detail}",
                    waste.tokens_in_words()
                )
            }
            Self::Csv => {
                let Waste { tokens, tokens_max, cost, cost_max, estimated, unpriced_calls } = waste;
                let [conversation, note, detail] = [conversation, note, detail].map(inert);
                let mut row =
                    csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
                row.serialize((
                    at,
                    kind,
                    conversation,
                    tokens,
                    tokens_max,
                    cost,
                    cost_max,
                    estimated,
                    note,
                    detail,
                    unpriced_calls,
                ))?;
                out.write_all(&row.into_inner().map_err(csv::IntoInnerError::into_error)?)
            }
        }
    }
}

/// Keeps a spreadsheet from taking a cell for a formula, even one that splits rows at semicolons.
fn inert(text: &str) -> String {
    let guard = |part: &str| {
        format!(
            "{}{part}",
            if part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']) {
                "'"
            } else {
                ""
            }
        )
    };
    output::tame(text).split(';').map(guard).collect::<Vec<_>>().join(";")
}

fn print_summary(summary: &Summary, view: &View) -> io::Result<()> {
    say!("{}", summary.period_in_words(view))?;
    for Figure { question, answer, detail } in summary.figures(view) {
        let detail = if detail.is_empty() { detail } else { format!(" ({detail})") };
        say!("{:16}{answer}{detail}", format!("{question}:"))?;
    }
    say!("")?;
    if !summary.platforms.is_empty() {
        let rows = summary.platforms.iter().map(|(platform, traffic)| {
            vec![platform.clone(), count(traffic.received), count(traffic.paid_sent)]
        });
        say!(
            "{}\n",
            output::table(&["platform", "messages received", "paid messages sent"], rows)
        )?;
    }
    let seen: Vec<_> = summary.kinds.iter().filter(|(_, tally)| tally.conflicts > 0).collect();
    if seen.is_empty() {
        return say!("No conflicts.");
    }
    let rows = seen.iter().map(|(kind, tally)| {
        let rate = format!("{:.3}", ratio(tally.conflicts, summary.total.all_turns()));
        let money = tally.waste.cost_in_words(view);
        vec![kind.to_string(), count(tally.conflicts), rate, tally.waste.tokens_in_words(), money]
    });
    say!(
        "{}\n",
        output::table(&["kind", "count", "a turn", "wasted tokens", "wasted money"], rows)
    )?;
    seen.iter().try_for_each(|(kind, _)| say!("{kind}: {}", kind.meaning()))?;
    say!("{}", report::ABOUT_ESTIMATES)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_starts_a_formula() {
        assert_eq!(super::inert("=1+1"), "'=1+1");
        assert_eq!(super::inert("\t@cmd"), "' @cmd");
        assert_eq!(super::inert("a;-2; fine"), "a;'-2; fine");
    }
}
