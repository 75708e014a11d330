//! Counting votes.

/// Who said what. Voters are positions in the configuration.
#[derive(Debug, PartialEq, Eq)]
pub struct Tally<'a, T> {
    /// What enough voters say and, if any says otherwise, a majority of the electorate.
    pub winner: Option<&'a T>,
    /// Those who contradict the winner or, without one, everyone in a contradiction.
    pub dissenters: Vec<usize>,
}

/// `electorate` includes the voters who have not answered.
pub fn tally<T: PartialEq>(votes: &[(usize, T)], needed: usize, electorate: usize) -> Tally<'_, T> {
    let support = |value: &T| votes.iter().filter(|(_, vote)| vote == value).count();
    let leader = votes.iter().map(|(_, vote)| (vote, support(vote))).max_by_key(|(_, support)| *support);
    let contested = leader.is_some_and(|(_, support)| support < votes.len());
    let winner = leader.filter(|(_, support)| *support >= needed && (!contested || support * 2 > electorate));
    let winner = winner.map(|(value, _)| value);
    let dissenters = votes.iter().filter(|(_, vote)| contested && Some(vote) != winner);
    Tally { winner, dissenters: dissenters.map(|(voter, _)| *voter).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn enough_must_agree_and_a_majority_if_any_differs() {
        for (case, votes, needed, electorate, winner, dissenters) in [
            ("nobody", "", 1, 1, None, vec![]),
            ("alone", "a", 1, 1, Some('a'), vec![]),
            ("the second is late", "a", 2, 2, None, vec![]),
            ("two of five, unopposed", "aa", 2, 5, Some('a'), vec![]),
            ("one against one", "ab", 2, 2, None, vec![0, 1]),
            ("a quorum of one settles no dispute", "ab", 1, 2, None, vec![0, 1]),
            ("outvoted", "baa", 2, 3, Some('a'), vec![0]),
            ("a strict quorum of three", "baa", 3, 3, None, vec![0, 1, 2]),
            ("two against two", "aabb", 2, 4, None, vec![0, 1, 2, 3]),
            ("two of five, opposed", "aab", 2, 5, None, vec![0, 1, 2]),
        ] {
            let votes: Vec<_> = votes.chars().enumerate().collect();
            assert_eq!(tally(&votes, needed, electorate), Tally { winner: winner.as_ref(), dissenters }, "{case}");
        }
    }
}
