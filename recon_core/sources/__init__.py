"""Files, frames and databases behind one small interface, `table.Table`."""
