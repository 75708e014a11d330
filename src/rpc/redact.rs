//! Makes an endpoint's words safe to show: providers echo URLs and keys in their errors.

use url::Url;

const LONGEST_TEXT_CHARS: usize = 300;

/// Shorter parts of a URL, such as `v2` or `eth`, are no secret and occur in ordinary words.
const SHORTEST_SECRET_CHARS: usize = 6;

pub struct Redactor {
    /// Longest first, so that none is cut up before its turn.
    secrets: Vec<String>,
}

impl Redactor {
    pub fn new(url: &Url) -> Self {
        let parts = url.as_str().split(['/', ':', '@', '?', '&', '=', '#']);
        let labels = url.host_str().unwrap_or_default().split('.');
        let mut secrets: Vec<String> = (parts.chain(labels).map(String::from))
            .chain(url.query_pairs().map(|(_, decoded)| decoded.into_owned()))
            .filter(|part| part.len() >= SHORTEST_SECRET_CHARS)
            .chain([url.as_str().trim_end_matches('/').into()])
            .chain(url.password().map(String::from))
            .collect();
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { secrets }
    }

    /// One short line without any part of the URL.
    pub fn clean(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(LONGEST_TEXT_CHARS).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_the_url_is_repeated() {
        let url = "https://me:pw1@hostkey77.node.example/v2/pathkey88?key=query%2Bkey99";
        let redactor = Redactor::new(&url.parse().unwrap());
        let echoed = format!("v2 denied {url}\nhostkey77 pathkey88 query+key99 pw1");
        assert_eq!(redactor.clean(&echoed), "v2 denied *** *** *** *** ***");
    }
}
