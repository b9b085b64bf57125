//! The command line's grammar.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};
use hpoca::{DataFormat, FinalCounter, Kind, Limits, MaxCounter, Objective, Split};

/// Hidden one-counter Markov models and plain HMMs.
#[derive(Parser)]
#[command(name = "hpoca", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten, next_help_heading = "Options of every command")]
    pub shared: Shared,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print each sequence's log_joint and log_likelihood
    Score(Inputs),
    /// Print each sequence's most probable states and counters
    Decode {
        #[command(flatten)]
        inputs: Inputs,
        /// Print the K most probable paths
        #[arg(long, value_name = "K")]
        best: Option<NonZeroUsize>,
    },
    /// Print the probability of each state and counter after each observation
    Posterior(Inputs),
    /// Draw accepted sequences and print them as a data file
    Sample(Sampling),
    /// Learn a model from sequences
    Fit(Fitting),
    /// Print a model as a Graphviz graph
    Graph {
        /// A model file
        model: PathBuf,
        /// Leave out probabilities under this
        #[arg(long, value_name = "P", default_value_t = 0.01)]
        least: f64,
    },
    /// Print an SVG of one sequence's counter posterior and Viterbi path
    Plot {
        #[command(flatten)]
        inputs: Inputs,
        /// The line of the data file that the sequence is on [default: the first sequence]
        #[arg(long, value_name = "N")]
        line: Option<usize>,
    },
}

impl Command {
    /// The model file that it reads.
    pub fn model(&self) -> Option<&PathBuf> {
        match self {
            Command::Score(inputs)
            | Command::Decode { inputs, .. }
            | Command::Posterior(inputs)
            | Command::Plot { inputs, .. } => Some(&inputs.model),
            Command::Sample(Sampling { model, .. }) | Command::Graph { model, .. } => Some(model),
            Command::Fit(fitting) => fitting.init.as_ref(),
        }
    }
}

#[derive(Args)]
pub struct Inputs {
    /// A model file
    pub model: PathBuf,
    /// A data file with a sequence on each line, or - for standard input
    pub data: PathBuf,
}

#[derive(Args)]
pub struct Sampling {
    /// A model file
    pub model: PathBuf,
    /// Observations to a sequence
    #[arg(long, value_name = "T")]
    pub length: usize,
    /// Sequences to draw
    #[arg(long, value_name = "D", default_value_t = 1)]
    pub count: usize,
    /// The seed of the draws
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

#[derive(Args)]
pub struct Fitting {
    /// A data file with a sequence on each line, or - for standard input
    pub data: PathBuf,
    /// The model file to write, or - for standard output
    #[arg(short, long, value_name = "MODEL")]
    pub output: PathBuf,
    /// Start from this model alone, not from random ones
    #[arg(long, value_name = "MODEL")]
    #[arg(conflicts_with_all = ["kind", "states", "finals", "emission", "max_counter", "capacity"])]
    pub init: Option<PathBuf>,
    /// hpoca, h1mm, hmm or poca
    #[arg(long, required_unless_present = "init")]
    pub kind: Option<Kind>,
    /// The number of hidden states
    #[arg(long, value_name = "N", required_unless_present = "init")]
    pub states: Option<usize>,
    /// The final states, such as 0,2 [default: all]
    #[arg(long = "final", value_name = "STATES", value_delimiter = ',')]
    pub finals: Option<Vec<usize>>,
    /// zero or any: the counter that a poca's runs end with [default: zero]
    #[arg(long, conflicts_with = "init")]
    pub final_counter: Option<FinalCounter>,
    /// What states emit [default: categorical]
    #[arg(long)]
    pub emission: Option<Family>,
    /// The least variance of a gaussian state [default: from the data's resolution]
    #[arg(long, value_name = "V", allow_negative_numbers = true)]
    pub variance_floor: Option<f64>,
    /// Reject runs whose counter passes this number, or "half" their length
    #[arg(long, value_name = "M")]
    pub max_counter: Option<MaxCounter>,
    /// Block a move up when the counter is at this number
    #[arg(long, value_name = "N")]
    pub capacity: Option<usize>,
    /// conditional or joint [default: conditional, or joint if acceptance asks nothing]
    #[arg(long)]
    pub objective: Option<Objective>,
    /// The most updates [default: 1000]
    #[arg(long, value_name = "N")]
    pub iterations: Option<usize>,
    /// Stop at a gain of this many nats an observation; 0 runs every iteration [default: 1e-8]
    #[arg(long, value_name = "GAIN")]
    pub tolerance: Option<f64>,
    /// The number of random starts [default: 64]
    #[arg(long, value_name = "N")]
    pub restarts: Option<usize>,
    /// The seed of the random starts [default: 0]
    #[arg(long)]
    pub seed: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Family {
    Categorical,
    Poisson,
    Gaussian,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Backend {
    Scaled,
    Log,
    F64,
}

#[derive(Args)]
pub struct Shared {
    /// Print a JSON object on each line
    #[arg(long, global = true)]
    pub json: bool,
    /// Each character is a symbol
    #[arg(long, global = true)]
    chars: bool,
    /// Split lines at this character, not at white space
    #[arg(long, global = true, value_name = "CHAR", value_parser = character)]
    delimiter: Option<char>,
    /// The whole file is one sequence
    #[arg(long, global = true)]
    column: bool,
    /// The token of a missing observation
    #[arg(long, global = true, value_name = "TOKEN", allow_hyphen_values = true)]
    missing: Option<String>,
    /// The number type to compute with
    #[arg(long, global = true, default_value = "scaled")]
    pub backend: Backend,
    /// Threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Refuse work that needs more memory than this [default: 2048]
    #[arg(long, global = true, value_name = "MIB")]
    memory_limit: Option<usize>,
    /// Refuse a sequence that is more work than this many trellis cells [default: 100000000000]
    #[arg(long, global = true, value_name = "CELLS")]
    cell_limit: Option<u64>,
}

fn character(text: &str) -> Result<char, std::char::ParseCharError> {
    if text == "\\t" { Ok('\t') } else { text.parse() }
}

/// Whether a path stands for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl Arguments {
    /// Refuses options that contradict each other, and lists those that the command has no use for. The
    /// parser cannot, as an option of every command may come before the command or after it.
    pub fn unused(&self) -> anyhow::Result<Vec<&'static str>> {
        let Arguments { command, shared } = self;
        anyhow::ensure!(
            !(shared.chars && shared.delimiter.is_some()),
            "--chars cannot be used with --delimiter"
        );
        let is_graph = matches!(command, Command::Graph { .. });
        let is_sample = matches!(command, Command::Sample(_));
        let has_no_text = is_graph || (is_sample && shared.json);
        let is_refit =
            matches!(command, Command::Fit(Fitting { init: Some(_), seed: Some(_), .. }));
        let options = [
            ("--json", shared.json && (is_graph || matches!(command, Command::Plot { .. }))),
            ("--chars", shared.chars && has_no_text),
            ("--delimiter", shared.delimiter.is_some() && has_no_text),
            ("--column", shared.column && has_no_text),
            ("--missing", shared.missing.is_some() && (is_graph || is_sample)),
            ("--seed", is_refit),
        ];
        Ok(options.into_iter().filter_map(|(name, is_unused)| is_unused.then_some(name)).collect())
    }
}

impl Shared {
    pub fn format(&self) -> DataFormat {
        let split = if self.chars { Split::Chars } else { Split::Whitespace };
        let split = self.delimiter.map_or(split, Split::Delimiter);
        DataFormat { split, column: self.column, missing: self.missing.clone() }
    }

    pub fn limits(&self) -> Limits {
        let default = Limits::default();
        Limits {
            memory: self.memory_limit.map_or(default.memory, |mib| mib.saturating_mul(1 << 20)),
            cells: self.cell_limit.unwrap_or(default.cells),
        }
    }
}
