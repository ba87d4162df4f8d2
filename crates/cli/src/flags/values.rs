//! Parsers for the kinds of number that several flags take.

pub fn share(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("use a number from 0 to 1")
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&rate| 0.0 < rate && rate < 1.0)
        .ok_or("use a share between 0 and 1, such as 0.01")
}
