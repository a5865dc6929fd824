//! Moments and lengths of time, as users type them.

use std::fmt;
use std::str::FromStr;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::{Error, Result};

/// A length of time such as `90d` or `2y`. Months and years follow the calendar.
#[derive(Clone, Copy, Debug)]
pub struct Period(Span);

impl Period {
    /// A number of days.
    pub fn days(days: u16) -> Self {
        Self(Span::new().days(days))
    }

    /// A number of years.
    pub fn years(years: u8) -> Self {
        Self(Span::new().years(years))
    }

    /// The moment this long after `start`, or the last one that can be represented.
    pub fn after(self, start: Timestamp) -> Timestamp {
        start.to_zoned_datetime(TimeZone::UTC).saturating_add(self.0).timestamp()
    }
}

impl FromStr for Period {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim().to_ascii_lowercase();
        if text.strip_suffix('m').is_some_and(|count| count.trim().parse::<u64>().is_ok()) {
            return Err(Error::new("`m` could be months or minutes: write `mo` or `min`"));
        }
        match text.parse::<Span>() {
            Ok(span) if !span.is_negative() => Ok(Self(span)),
            _ => Err(Error::new("expected a length of time such as 12h, 90d, 6mo or 2y")),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

/// Reads an RFC 3339 time, or a date as its midnight in UTC.
pub fn parse_moment(text: &str) -> Result<Timestamp> {
    let text = text.trim();
    text.parse()
        .or_else(|_| format!("{text}T00:00:00Z").parse())
        .map_err(|_| Error::new("expected a date such as 2030-01-31, or a time such as 2030-01-31T12:00:00Z"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_follow_the_calendar() {
        let start = parse_moment("2027-01-31").unwrap();
        for (period, end) in [("90d", "2027-05-01"), ("2Y", "2029-01-31"), ("1mo", "2027-02-28"), ("48h", "2027-02-02")]
        {
            assert_eq!(period.parse::<Period>().unwrap().after(start), parse_moment(end).unwrap(), "{period}");
        }
    }

    #[test]
    fn unclear_input_is_refused() {
        for period in ["6m", "6M", "30", "-1d", "soon", ""] {
            assert!(period.parse::<Period>().is_err(), "{period}");
        }
        assert!(parse_moment("2030-01-31T12:00:00").is_err(), "a time needs its zone");
    }
}
