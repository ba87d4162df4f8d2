//! Getting a backbone and running it: the hub, adapters, devices and dtypes.

mod adapters;
mod devices;
mod hub;
mod precision;
