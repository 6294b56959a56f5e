mod bodies;
mod budget;
mod bulk;
mod bulk_v1;
mod composite;
mod endless;
mod errors;
mod filter;
mod login;
mod mock;
mod network;
mod password;
#[cfg(feature = "recorded")]
mod recorded;
#[cfg(feature = "recorded")]
mod recorded_xml;
mod renewal;
mod rotation;
#[cfg(unix)]
mod sf_cli;
mod transport;
mod values;
