//! The bot's own words, in each person's language.

use std::{collections::BTreeMap, fmt::Display, fs, path::Path};

use anyhow::{Context, bail, ensure};
use strum::{EnumIter, EnumString};

use crate::{settings::Settings, support::files};

const SHIPPED: [(&str, &str); 3] = [
    (ENGLISH, include_str!("../../data/phrases/en.toml")),
    ("he", include_str!("../../data/phrases/he.toml")),
    ("th", include_str!("../../data/phrases/th.toml")),
];
const ENGLISH: &str = "en";

type Book = BTreeMap<Phrase, String>;

pub struct Phrases {
    books: BTreeMap<String, Book>,
    default: String,
}

impl Phrases {
    pub fn load(settings: &Settings) -> anyhow::Result<Self> {
        let mut phrases =
            Self { books: BTreeMap::new(), default: settings.language.to_lowercase() };
        for (language, text) in SHIPPED {
            phrases.add(language, text)?;
        }
        if let Some(folder) = &settings.phrases {
            phrases.add_folder(folder)?;
        }
        ensure!(
            phrases.books.contains_key(&phrases.default),
            "language: there are no phrases for `{}`; choose one of {}, or add a file to the \
             `phrases` folder",
            phrases.default,
            phrases.languages().join(", ")
        );
        Ok(phrases)
    }

    /// Falls back from a regional tag to its language, then to the owner's, then to English.
    pub fn book(&self, language: Option<&str>) -> Phrasebook<'_> {
        let tag = language.unwrap_or_default().to_lowercase();
        let base = tag.split(['-', '_']).next().unwrap_or_default();
        let base = if base == "iw" { "he" } else { base };
        Phrasebook([&tag, base, &self.default, ENGLISH].map(|language| self.books.get(language)))
    }

    pub fn languages(&self) -> Vec<String> {
        self.books.keys().cloned().collect()
    }

    fn add_folder(&mut self, folder: &Path) -> anyhow::Result<()> {
        let unreadable = || format!("phrases: cannot read the folder {}", folder.display());
        for entry in fs::read_dir(folder).with_context(unreadable)? {
            let path = entry.with_context(unreadable)?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            if let Some(language) = name.strip_suffix(".toml").filter(|name| !name.starts_with('.'))
            {
                let mut add = || self.add(language, &files::text(&fs::read(&path)?)?);
                add().with_context(|| path.display().to_string())?;
            }
        }
        Ok(())
    }

    fn add(&mut self, language: &str, file: &str) -> anyhow::Result<()> {
        for (key, text) in toml::from_str::<BTreeMap<String, String>>(file)? {
            let Ok(phrase) = key.parse() else { bail!("`{key}` is not the name of a phrase") };
            ensure!(!text.trim().is_empty(), "`{key}` is empty; leave it out to keep the default");
            let english =
                self.books.get(ENGLISH).and_then(|book| book.get(&phrase)).unwrap_or(&text);
            if let Some(stray) =
                blanks(&text).find(|blank| !blanks(english).any(|own| own == *blank))
            {
                bail!(
                    "`{key}` has {{{stray}}}, which is never filled in; in English it reads: {english}"
                );
            }
            self.books.entry(language.into()).or_default().insert(phrase, text);
        }
        Ok(())
    }
}

fn blanks(text: &str) -> impl Iterator<Item = &str> {
    text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// A phrase with what goes in its blank, before the reader's language is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilledPhrase(Phrase, Option<(&'static str, String)>);

impl Phrase {
    pub fn with(self, blank: &'static str, value: impl Display) -> FilledPhrase {
        FilledPhrase(self, Some((blank, value.to_string())))
    }
}

impl From<Phrase> for FilledPhrase {
    fn from(phrase: Phrase) -> Self {
        Self(phrase, None)
    }
}

impl FilledPhrase {
    pub fn in_book(&self, book: &Phrasebook) -> String {
        match self {
            Self(phrase, Some((blank, value))) => book.fill(*phrase, blank, value),
            Self(phrase, None) => book.say(*phrase),
        }
    }
}

pub struct Phrasebook<'a>([Option<&'a Book>; 4]);

impl Phrasebook<'_> {
    pub fn say(&self, phrase: Phrase) -> String {
        self.0.iter().flatten().find_map(|book| book.get(&phrase)).cloned().unwrap_or_default()
    }

    pub fn lines(&self, lines: &[FilledPhrase]) -> Vec<String> {
        lines.iter().map(|words| words.in_book(self)).collect()
    }

    pub fn fill(&self, phrase: Phrase, blank: &str, value: impl Display) -> String {
        self.say(phrase).replace(&format!("{{{blank}}}"), &value.to_string())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Phrase {
    Start,
    Help,
    UnknownCommand,
    YourId,
    ChatId,
    ParentId,
    NewHistory,
    Stopped,
    StoppedMidway,
    NothingToStop,
    Retrying,
    NothingToRetry,
    NothingToResend,
    StillWorking,
    Forgotten,
    ForgottenWithAgent,
    Forgetting,
    OnlyAdmins,
    OnlyOwners,
    Anonymous,
    Stranger,
    Unclaimed,
    Claimed,
    ClaimWrong,
    ClaimLocked,
    AccessUsage,
    AccessOpen,
    ListOwners,
    ListAllowed,
    ListBlocked,
    Allowed,
    Blocked,
    DeniedInSettings,
    CannotBlockOwner,
    Unreadable,
    Withheld,
    Failed,
    NotStored,
    AnswerTooLong,
    NoteContested,
    InDoubt,
    RequestInDoubt,
    CommitInDoubt,
    RetryWouldRepeat,
    EditTooLate,
    Restored,
    Away,
    Queued,
    Outage,
    TooManyWaiting,
    TooFast,
    ResponsesLeftOut,
    OverAllowance,
    OverCap,
    HandedOff,
    OperatorsAway,
    AlreadyHandedOff,
    HumanLimit,
    NobodyCame,
    NobodyCalled,
    PingOperators,
    BotIsBack,
    RelayAsked,
    RelayResponder,
    RelayTakeover,
    RelayBudget,
    RelayFailure,
    RelayHow,
    RelayReminder,
    RelayOpening,
    RelayResumed,
    RelayUndelivered,
    RelayInDoubt,
    RelayFileLost,
    RelayUnmatched,
    RelayUnknown,
    RelayClosed,
    RelayEdited,
    RelayOnlyText,
    RelayNotDeleted,
    RelayInThread,
    RelayChanged,
    RelayDeleted,
    RelayForgotten,
    RelayCommitted,
    NotSaid,
    TakenOver,
    Resumed,
    ResumeByReply,
    Dismissed,
    NotHandedOff,
    NoSuchConversation,
    NoOperators,
    NobodyWaiting,
    WaitingFor,
    WaitingWithBot,
    WaitingAnswered,
    WaitingMore,
    AwaitsApproval,
    Request,
    RequestAgain,
    RequestChanged,
    HowToDecide,
    ApproveButton,
    RefuseButton,
    RequestApproved,
    RequestApprovedAlready,
    RequestRefused,
    RequestOvertaken,
    RequestClosed,
    RequestLapsed,
    RequestNotMade,
    RequestMade,
    ApprovedInDoubt,
    RequestRestored,
    NoRequestReplied,
    WordsToRequest,
    WaitingForApproval,
    BacklogCut,
    AnswerCut,
    AnswerDoubtful,
    AnswerUnfinished,
    FileCut,
    FileTooLarge,
    FileBroken,
    ChosenAlready,
    NotYourChoice,
    PicturesLeftOut,
    PictureMissing,
    FileNotSent,
    FilePartlyRead,
    FileTextless,
    FileLocked,
    FileUnsupported,
    FileNotUnicode,
    FileWordless,
    ImagesUnseen,
    Usage,
    UsageAllowance,
    UsageMonth,
    UsageCost,
    UsageUnpriced,
    UsageDocuments,
    UsageCap,
    NotesNone,
    NotesList,
    NoteMissing,
    NoteDeleted,
    Taught,
    TaughtInPlace,
    TaughtWithoutWords,
    TaughtOverFolder,
    TaughtLines,
    TaughtStart,
    LeftOutHidden,
    LeftOutUnread,
    LeftOutUncalculated,
    LeftOutDoubtful,
    FileDraft,
    PictureNeedsWords,
    HowToTeach,
    CommandEdited,
    FactTooLong,
    NothingTaught,
    NoFactMatches,
    FactsMore,
    HowToUnteach,
    Untaught,
    NoSuchFact,
    NoOpenQuestions,
    TeachFirst,
    HowToAnswer,
    QuestionClosed,
    ClosedWithIt,
    NoSuchQuestion,
    HowToTry,
    Trying,
    TrialSources,
    TrialNoSources,
    TrialNotRun,
    TrialNote,
    TrialNotKnown,
    TrialHandOff,
    TrialBySpelling,
    TrialAgent,
    TrialFailed,
    AgentKnows,
    OnlyInPrivate,
    NoteSaved,
    NoteSavedShared,
    PersonaIs,
    PersonaSet,
    ModelIs,
    ModelUnknown,
    ModelUnpriced,
    AgentDecides,
    AlertKey,
    AlertCredit,
    AlertModel,
    AlertOutage,
    AlertAgent,
    AlertAgentForget,
    AlertToolServer,
    AlertToolSchema,
    AlertEmbeddings,
    AlertNoTools,
    AlertNoImages,
    AlertNoReasoning,
    AlertOutputLimit,
    AlertUndeliverable,
    AlertOperators,
    AlertAccount,
    AlertConflicts,
    AlertOpenQuestions,
    AlertBudgetLow,
    AlertBudgetSpent,
    CommandStart,
    CommandHelp,
    CommandHuman,
    CommandNew,
    CommandStop,
    CommandRetry,
    CommandResend,
    CommandNotes,
    CommandUsage,
    CommandForget,
    CommandId,
    CommandClaim,
    CommandAllow,
    CommandBlock,
    CommandPersona,
    CommandModel,
    CommandTeach,
    CommandFacts,
    CommandUnteach,
    CommandUnanswered,
    CommandAnswer,
    CommandTry,
    CommandTakeover,
    CommandResume,
    CommandWaiting,
    CommandApprove,
    CommandRefuse,
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    fn with_override(name: &str, file: &str) -> anyhow::Result<Phrases> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join(name), file)?;
        Phrases::load(&Settings { phrases: Some(folder.path().into()), ..Settings::default() })
    }

    #[test]
    fn every_shipped_language_has_every_phrase_with_its_blanks() {
        let books = Phrases::load(&Settings::default()).unwrap().books;
        for (book, phrase) in books.values().flat_map(|book| Phrase::iter().map(move |p| (book, p)))
        {
            let count = |book: &Book| blanks(&book[&phrase]).count();
            assert_eq!(count(book), count(&books[ENGLISH]), "{phrase:?}");
        }
    }

    #[test]
    fn an_owners_file_overrides_only_what_it_names() {
        let phrases = with_override("de.toml", "\u{feff}stopped = \"Gestoppt.\"\r\n").unwrap();
        assert_eq!(phrases.book(Some("de-AT")).say(Phrase::Stopped), "Gestoppt.");
        assert_eq!(phrases.book(Some("de")).say(Phrase::Retrying), "Trying again.");
        assert_eq!(phrases.book(Some("th")).say(Phrase::Stopped), "หยุดแล้ว");
    }

    #[test]
    fn a_mistake_in_an_owners_file_is_named() {
        for (file, named) in [("stoped = 'x'", "`stoped`"), ("stranger = '{name}'", "{name}")] {
            let error = with_override("en.toml", file).err().unwrap();
            assert!(format!("{error:#}").contains(named), "{error:#}");
        }
    }
}
