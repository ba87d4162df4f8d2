//! A multilayer perceptron with one hidden layer of ReLUs, fitted by Adam with early stopping.

use ndarray::{Array, Array1, Array2, Axis, Dimension, Zip, arr1};

use super::design::matmul;
use super::{DesignMatrix, log_loss, sigmoid};

const BATCH: usize = 128;
const MAX_EPOCHS: usize = 100;
/// Training stops after this many epochs without a better loss on the validation rows.
const PATIENCE: usize = 3;

pub struct Problem<'a> {
    pub columns: &'a [usize],
    pub weights: &'a [f32],
    /// The rows that decide when to stop, and are not trained on.
    pub is_validation: &'a [bool],
    pub units: usize,
    pub seed: u64,
}

#[derive(Clone)]
pub struct Network {
    /// `[columns, units]`.
    pub inputs: Array2<f32>,
    pub hidden_bias: Array1<f32>,
    pub output: Array1<f32>,
    /// One number.
    pub bias: Array1<f32>,
}

/// Returns a network that reads the features as they were before centring, and its logit for every
/// row.
pub fn fit(design: &DesignMatrix, is_unsafe: &[bool], problem: &Problem) -> (Network, Array1<f32>) {
    let standardiser = design.standardiser(problem.weights);
    let [means, scales, centre] = [&standardiser.means, &standardiser.scales, &design.centre]
        .map(|values| values.select(Axis(0), problem.columns));
    let batch = |rows: &[usize]| {
        Array2::from_shape_fn((rows.len(), problem.columns.len()), |(row, column)| {
            (design.values[[rows[row], problem.columns[column]]] - means[column]) * scales[column]
        })
    };
    let logits = |network: &Network, rows: &[usize]| -> Array1<f32> {
        rows.chunks(BATCH).flat_map(|rows| network.forward(&batch(rows)).1).collect()
    };
    let all: Vec<_> = (0..is_unsafe.len()).collect();
    let (validation, mut trained): (Vec<_>, Vec<_>) = all
        .iter()
        .filter(|&&row| problem.weights[row] > 0.0)
        .partition(|&&row| problem.is_validation[row]);

    let mut random = fastrand::Rng::with_seed(problem.seed);
    let mut network = Network::random(problem.columns.len(), problem.units, &mut random);
    let mut adam = Adam::new(&network);
    let mut best = network.clone();
    let mut least_loss = f32::INFINITY;
    let mut stale = 0;
    for _ in 0..MAX_EPOCHS {
        random.shuffle(&mut trained);
        for rows in trained.chunks(BATCH) {
            let error = |place: usize, logit| {
                problem.weights[rows[place]] * (sigmoid(logit) - f32::from(is_unsafe[rows[place]]))
            };
            let gradient = network.gradient(&batch(rows), error);
            adam.step(&mut network, &gradient);
        }
        let losses = validation.iter().zip(logits(&network, &validation));
        let loss: f32 = losses
            .map(|(&row, logit)| problem.weights[row] * log_loss(logit, is_unsafe[row]))
            .sum();
        // With too few groups to have any validation rows, every epoch counts as better.
        if loss < least_loss || validation.is_empty() {
            best = network.clone();
            least_loss = loss;
            stale = 0;
        } else if stale + 1 == PATIENCE {
            break;
        } else {
            stale += 1;
        }
    }
    let logits = logits(&best, &all);
    best.inputs *= &scales.view().insert_axis(Axis(1));
    let shift = (means + centre).mapv(f64::from);
    for (bias, weights) in best.hidden_bias.iter_mut().zip(best.inputs.columns()) {
        *bias -= weights.mapv(f64::from).dot(&shift) as f32;
    }
    (best, logits)
}

impl Network {
    fn random(width: usize, units: usize, random: &mut fastrand::Rng) -> Self {
        let mut draw = |inputs: usize| (2.0 * random.f32() - 1.0) / (inputs as f32).sqrt();
        Self {
            inputs: Array2::from_shape_simple_fn((width, units), || draw(width)),
            hidden_bias: Array1::zeros(units),
            output: Array1::from_shape_simple_fn(units, || draw(units)),
            bias: Array1::zeros(1),
        }
    }

    /// The hidden units' values, and the logits.
    fn forward(&self, batch: &Array2<f32>) -> (Array2<f32>, Array1<f32>) {
        let sums = matmul(batch.view(), self.inputs.view()) + &self.hidden_bias;
        let hidden = sums.mapv_into(|sum| sum.max(0.0));
        let logits = hidden.dot(&self.output) + self.bias[0];
        (hidden, logits)
    }

    /// `error` gives the loss's slope at a row's logit.
    fn gradient(&self, batch: &Array2<f32>, error: impl Fn(usize, f32) -> f32) -> Self {
        let (hidden, logits) = self.forward(batch);
        let errors: Array1<_> = logits
            .iter()
            .enumerate()
            .map(|(row, &logit)| error(row, logit) / BATCH as f32)
            .collect();
        let sums = Array2::from_shape_fn(hidden.dim(), |(row, unit)| {
            if hidden[[row, unit]] > 0.0 { errors[row] * self.output[unit] } else { 0.0 }
        });
        Self {
            inputs: matmul(batch.t(), sums.view()),
            hidden_bias: sums.sum_axis(Axis(0)),
            output: errors.dot(&hidden),
            bias: arr1(&[errors.sum()]),
        }
    }
}

/// The running means of each parameter's gradient, and of its square.
struct Adam {
    first: Network,
    second: Network,
    steps: i32,
}

impl Adam {
    const DECAYS: (f32, f32) = (0.9, 0.999);

    fn new(network: &Network) -> Self {
        let Network { inputs, hidden_bias, output, bias } = network;
        let zeros = Network {
            inputs: inputs * 0.0,
            hidden_bias: hidden_bias * 0.0,
            output: output * 0.0,
            bias: bias * 0.0,
        };
        Self { first: zeros.clone(), second: zeros, steps: 0 }
    }

    fn step(&mut self, network: &mut Network, gradient: &Network) {
        self.steps += 1;
        let Self { first, second, steps } = self;
        let unbiasing =
            (1.0 - Self::DECAYS.1.powi(*steps)).sqrt() / (1.0 - Self::DECAYS.0.powi(*steps));
        // Adam moves every weight alike, so a unit with more inputs needs shorter steps.
        let rate = unbiasing * 0.02 / (network.inputs.nrows() as f32).sqrt();
        Self::update(
            rate,
            &mut network.inputs,
            &gradient.inputs,
            &mut first.inputs,
            &mut second.inputs,
        );
        Self::update(
            rate,
            &mut network.hidden_bias,
            &gradient.hidden_bias,
            &mut first.hidden_bias,
            &mut second.hidden_bias,
        );
        Self::update(
            rate,
            &mut network.output,
            &gradient.output,
            &mut first.output,
            &mut second.output,
        );
        Self::update(rate, &mut network.bias, &gradient.bias, &mut first.bias, &mut second.bias);
    }

    fn update<D: Dimension>(
        rate: f32,
        values: &mut Array<f32, D>,
        gradient: &Array<f32, D>,
        first: &mut Array<f32, D>,
        second: &mut Array<f32, D>,
    ) {
        Zip::from(values).and(gradient).and(first).and(second).par_for_each(
            |value, &slope, first, second| {
                *first += (1.0 - Self::DECAYS.0) * (slope - *first);
                *second += (1.0 - Self::DECAYS.1) * (slope * slope - *second);
                *value -= rate * *first / (second.sqrt() + 1e-8);
            },
        );
    }
}
