//! Named checks of a master and its fleet.
