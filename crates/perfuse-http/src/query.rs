//! The parameters of a request.

use crate::reply::Refusal;
use http::{StatusCode, Uri};
use std::time::Duration;

/// How long a profile is to last. Other parameters are ignored, as scrapers add their own.
pub(crate) fn length(uri: &Uri, default: Duration, longest: Duration) -> Result<Duration, Refusal> {
    let mut pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let Some((_, text)) = pairs.find(|(key, _)| key == "seconds") else { return Ok(default.min(longest)) };
    let length = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    length.filter(|length| !length.is_zero() && *length <= longest).ok_or_else(|| {
        let most = longest.as_secs_f64();
        Refusal::new(StatusCode::BAD_REQUEST, format!("`seconds` must be a number above 0 and at most {most}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn milliseconds(query: &str) -> Option<u128> {
        let uri = format!("/profile{query}").parse().unwrap();
        length(&uri, Duration::from_secs(30), Duration::from_secs(20)).ok().map(|length| length.as_millis())
    }

    #[test]
    fn a_length_is_within_the_limit() {
        assert_eq!(["", "?gc=1&seconds=2", "?seconds=0%2E5"].map(milliseconds), [20_000, 2000, 500].map(Some));
        for bad in ["", "0", "-1", "21", "nan", "inf", "1e400", "2s", "%ff"] {
            assert_eq!(milliseconds(&format!("?seconds={bad}")), None, "{bad}");
        }
    }
}
