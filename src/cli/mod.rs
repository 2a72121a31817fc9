//! The command line.

mod conflicts;
mod database;
mod doctor;
mod health;
mod init;
mod knowledge;
mod logging;
mod notes;
mod output;
mod period;
mod replay;
pub mod serve;
mod signals;
mod teaching;
mod transcript;
mod why;

use std::{io, path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use crate::{
    adapters,
    settings::{Settings, Source},
};

/// A chatbot for Telegram, Discord, LINE and WhatsApp that waits for the lull, and answers once.
///
/// With no command it runs the platforms that are set up, or the terminal chat if there are none.
#[derive(Parser)]
#[command(name = "lullbot", version, about)]
struct Cli {
    /// The settings file [default: lullbot.toml, if there is one]
    #[arg(long, short, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run the bot on the platforms that are set up
    Run,
    /// Chat in this terminal, with a rehearsal model if none is set
    Chat,
    /// Write a settings file, checking each answer
    Init(Box<init::Options>),
    /// Check the settings, database, tokens and model
    Doctor,
    /// Exit with 1 unless a running bot hears its platforms and can write its database
    Health,
    /// List conflicts, or sum up what they cost
    Conflicts(conflicts::Options),
    /// Show what became of a person's messages
    Why(why::Options),
    /// Print what was said to a person, or in a group
    Transcript(transcript::Options),
    /// Read and change notes
    #[command(subcommand)]
    Notes(notes::Action),
    /// Search the owner's documents
    #[command(subcommand)]
    Knowledge(knowledge::Action),
    /// List the questions that the bot could not answer
    Unanswered {
        /// Print JSON Lines
        #[arg(long)]
        json: bool,
    },
    /// Ask each row of a CSV as a new customer would, and check the answers
    Quiz {
        /// Its columns are question, expect and, if wanted, never
        file: PathBuf,
    },
    /// Compare windows on recorded traffic, with no model calls
    Replay(replay::Options),
    /// Fit the weights of the "auto" window to logs in replay's format, and print them
    Fit {
        #[arg(required = true)]
        logs: Vec<PathBuf>,
    },
    /// Copy the SQLite database to a file, even while the bot runs
    Backup { file: PathBuf },
    /// Copy a SQLite database into the empty PostgreSQL one that the settings name
    Copy {
        /// The SQLite file
        from: PathBuf,
    },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    ReadDocument { format: crate::document::Format, most_tokens: i64 },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    crate::net::names::without_plug_ins();
    let _ = crate::net::crypto().install_default();
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Into::into)
        .and_then(|runtime| {
            let outcome = runtime.block_on(dispatch(cli));
            runtime.shutdown_timeout(crate::support::time::SECOND);
            outcome
        });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading, such as `head`, has had enough.
        Err(error) if output::is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::remark(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

async fn dispatch(Cli { config, command }: Cli) -> anyhow::Result<()> {
    let settings = || Settings::from_source(Source::read(config.as_deref(), adapters::id_forms())?);
    match command {
        None => serve::run_or_chat(settings()?).await,
        Some(Command::Run) => serve::run(settings()?).await,
        Some(Command::Chat) => serve::chat(settings()?).await,
        Some(Command::Init(options)) => init::init(config.as_deref(), *options).await,
        Some(Command::Doctor) => doctor::doctor(settings()).await,
        Some(Command::Health) => health::health(&settings()?).await,
        Some(Command::Conflicts(options)) => conflicts::conflicts(&settings()?, options).await,
        Some(Command::Why(options)) => why::why(&settings()?, options).await,
        Some(Command::Transcript(options)) => transcript::transcript(&settings()?, options).await,
        Some(Command::Notes(action)) => notes::notes(&settings()?, action).await,
        Some(Command::Knowledge(action)) => knowledge::knowledge(settings()?.into(), action).await,
        Some(Command::Unanswered { json }) => teaching::unanswered(&settings()?, json).await,
        Some(Command::Quiz { file }) => teaching::quiz(settings()?, &file).await,
        Some(Command::Replay(options)) => replay::replay(&settings()?, options).await,
        Some(Command::Fit { logs }) => replay::fit(&logs),
        Some(Command::Backup { file }) => database::backup(&settings()?, &file),
        Some(Command::Copy { from }) => database::copy(&settings()?, &from).await,
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "lullbot", &mut script);
            Ok(io::Write::write_all(&mut io::stdout(), &script)?)
        }
        Some(Command::ReadDocument { format, most_tokens }) => {
            crate::document::isolated::serve(format, most_tokens)
        }
    }
}
