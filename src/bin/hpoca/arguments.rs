//! The command line's grammar.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};
use hpoca::{FinalCounter, Kind, Limits, MaxCounter, Objective};

use crate::reading::Reading;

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
    /// Follow a stream, and print a belief for each observation as it arrives
    Filter(Following),
    /// Draw accepted sequences and print them as a data file
    Sample(Sampling),
    /// Learn a model from sequences
    Fit(Box<Fitting>),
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
            Command::Sample(Sampling { model, .. })
            | Command::Filter(Following { model, .. })
            | Command::Graph { model, .. } => Some(model),
            Command::Fit(fitting) => fitting.init.as_ref(),
        }
    }
}

#[derive(Args)]
pub struct Inputs {
    /// A model file
    pub model: PathBuf,
    /// A data file, or - for standard input
    pub data: PathBuf,
}

#[derive(Args)]
pub struct Following {
    /// A model file
    pub model: PathBuf,
    /// A data file that is one stream, or - for standard input
    #[arg(default_value = "-")]
    pub data: PathBuf,
    /// Also print the belief this many steps ahead
    #[arg(long, value_name = "STEPS[,STEPS]", value_delimiter = ',')]
    pub forecast: Vec<NonZeroUsize>,
}

/// One number of states, or several to choose from.
#[derive(Clone, Copy)]
pub enum Sizes {
    One(usize),
    Range(usize, usize),
}

fn sizes(text: &str) -> anyhow::Result<Sizes> {
    let Some((first, last)) = text.split_once("..") else { return Ok(Sizes::One(text.parse()?)) };
    let (first, last) = (first.parse()?, last.trim_start_matches('=').parse()?);
    anyhow::ensure!(first <= last, "the range is empty");
    Ok(Sizes::Range(first, last))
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
    /// A data file, or - for standard input
    pub data: PathBuf,
    /// The model file to write, or - for standard output
    #[arg(short, long, value_name = "MODEL")]
    pub output: PathBuf,
    /// Start from this model alone, not from random ones
    #[arg(long, value_name = "MODEL")]
    #[arg(conflicts_with_all = ["kind", "states", "finals", "emission", "max_counter", "capacity"])]
    #[arg(conflicts_with_all = ["alphabet", "covariance", "components", "trials"])]
    pub init: Option<PathBuf>,
    /// hpoca, h1mm, hmm or poca
    #[arg(long, required_unless_present = "init")]
    pub kind: Option<Kind>,
    /// The number of hidden states; or a range such as 2..5, of which the best by BIC is written
    #[arg(long, value_name = "N", required_unless_present = "init", value_parser = sizes)]
    pub states: Option<Sizes>,
    /// The final states, such as 0,2 [default: all]
    #[arg(long = "final", value_name = "STATES", value_delimiter = ',')]
    pub finals: Option<Vec<usize>>,
    /// zero or any: the counter that a poca's runs end with [default: zero]
    #[arg(long, conflicts_with = "init")]
    pub final_counter: Option<FinalCounter>,
    /// What states emit: one family, or one for each column of --value [default: categorical]
    #[arg(long, value_delimiter = ',')]
    pub emission: Vec<Family>,
    /// The symbols, such as a,b,c, or abc where each is a character [default: those of the data]
    #[arg(long, value_name = "SYMBOLS", allow_hyphen_values = true)]
    pub alphabet: Option<String>,
    /// That of several gaussian columns [default: full]
    #[arg(long)]
    pub covariance: Option<Covariance>,
    /// Each state emits from a mixture of this many
    #[arg(long, value_name = "K")]
    pub components: Option<NonZeroUsize>,
    /// The trials of a binomial emission
    #[arg(long, value_name = "N")]
    pub trials: Option<u64>,
    /// Add this to the count of each start and step, and of each symbol if one column of them is all that is emitted
    #[arg(long, value_name = "C", allow_negative_numbers = true)]
    pub pseudocount: Option<f64>,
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
    #[value(alias = "negative_binomial")]
    NegativeBinomial,
    Binomial,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Covariance {
    Full,
    Diagonal,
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
    #[command(flatten)]
    pub reading: Reading,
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

/// Whether a path stands for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl Arguments {
    /// Refuses options that contradict each other, and lists those that the command has no use for. The
    /// parser cannot, as an option of every command may come before the command or after it.
    pub fn unused(&self) -> anyhow::Result<Vec<&'static str>> {
        let Arguments { command, shared } = self;
        shared.reading.check()?;
        let is_graph = matches!(command, Command::Graph { .. });
        let is_sample = matches!(command, Command::Sample(_));
        let has_no_text = is_graph || (is_sample && shared.json);
        let is_refit =
            matches!(command, Command::Fit(own) if own.init.is_some() && own.seed.is_some());
        let options = [
            ("--json", shared.json && (is_graph || matches!(command, Command::Plot { .. }))),
            ("--seed", is_refit),
            ("--backend", is_graph && !matches!(shared.backend, Backend::Scaled)),
            (
                "--threads",
                shared.threads.is_some() && (is_graph || matches!(command, Command::Filter(_))),
            ),
            ("--memory-limit", shared.memory_limit.is_some() && is_graph),
            ("--cell-limit", shared.cell_limit.is_some() && is_graph),
        ];
        let is_only_read = |name: &str| ["--field", "--missing", "--format"].contains(&name);
        let of_data = (shared.reading.given().into_iter()).map(|(name, is_given)| {
            (name, is_given && (has_no_text || (is_sample && is_only_read(name))))
        });
        Ok(options
            .into_iter()
            .chain(of_data)
            .filter_map(|(name, is_unused)| is_unused.then_some(name))
            .collect())
    }
}

impl Shared {
    pub fn limits(&self) -> Limits {
        let default = Limits::default();
        Limits {
            memory: self.memory_limit.map_or(default.memory, |mib| mib.saturating_mul(1 << 20)),
            cells: self.cell_limit.unwrap_or(default.cells),
        }
    }
}
