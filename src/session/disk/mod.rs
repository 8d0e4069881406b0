//! Our own files, as a session writes and reads them: journals, recordings, and the thread for each folder.

pub mod file_writer;
pub mod journals;
pub mod recording;
pub mod replay;
