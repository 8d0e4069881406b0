//! Our own files, as a session writes and reads them: settings, journals, recordings, and the thread for each folder.

pub mod changes;
pub mod file_writer;
pub mod forget;
pub mod journals;
pub mod recording;
pub mod replay;
