//! `tacit serve`, over HTTP on loopback.

mod operating;
mod platforms;
mod serving;
mod traffic;
mod worker;
