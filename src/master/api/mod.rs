//! A master behind salt-api, served by rest_cherrypy or rest_tornado.

mod client;
mod http;
mod request_lock;
mod token;

pub use client::Api;
pub use http::Http;
pub use http::is_loopback;
