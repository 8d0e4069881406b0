//! Reads a call's arguments as a Python function would.

use super::jobs::DemoAnswer;
use crate::salt::{Call, Data, Value};

/// The argument with this name or at this position; null if it is absent.
pub fn argument<'a>(call: &'a Call, name: &str, position: usize) -> Value<'a> {
    call.get(name).or(call.args.get(position).map(Data::value)).unwrap_or(Value::NULL)
}

pub fn required<'a>(call: &'a Call, name: &str, position: usize) -> Result<Value<'a>, DemoAnswer> {
    let value = Some(argument(call, name, position)).filter(|value| !value.is_null());
    value.ok_or_else(|| DemoAnswer::missing_argument(&call.function, name))
}

pub fn text_or(call: &Call, name: &str, position: usize, default: &str) -> String {
    let value = argument(call, name, position);
    if value.is_null() { default.to_owned() } else { value.text().into_owned() }
}

/// A list, or text with commas.
pub fn names(list: Value) -> Vec<String> {
    if list.is_list() {
        list.items().map(|name| name.text().into_owned()).collect()
    } else {
        list.text().split(',').map(|name| name.trim().to_owned()).collect()
    }
}
