// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.30;

/// Reads many balances in one `eth_call`, and is never deployed: the call has no `to`, so the node runs the
/// constructor and answers with what would have become the contract's code.
///
/// Input:  artifacts/BalanceReader.hex, then `abi.encode(address token, address[] holders)`.
///         The zero address stands for the native coin. Send no value and no gas price.
/// Output: 33 bytes for each holder, in order: a status, then the balance as a big-endian word.
///         Status 1: the balance was read.
///         Status 0: `balanceOf` failed or gave less than a word. The word means nothing.
///         A token without code has not been deployed yet at that block, so everyone holds zero of it.
///
/// Limits: 744 holders, because code is at most 24,576 bytes (EIP-170); more than that reverts. The input then stays
///         well under the 49,152 bytes of EIP-3860. The status comes first so that the output never starts with the
///         0xEF that EIP-3541 forbids. Each holder costs about 10,000 gas, most of it for the 33 bytes.
contract BalanceReader {
    uint256 private constant ENTRY_BYTES = 33;
    uint256 private constant MAX_CODE_BYTES = 24_576;

    constructor(address token, address[] memory holders) {
        uint256 size = holders.length * ENTRY_BYTES;
        require(size <= MAX_CODE_BYTES, "more than 744 holders");
        bytes memory output = new bytes(size);
        for (uint256 i = 0; i < holders.length; i++) {
            (bool read, uint256 amount) = token == address(0) ? (true, holders[i].balance) : ask(token, holders[i]);
            assembly {
                let entry := add(add(output, 32), mul(i, ENTRY_BYTES))
                mstore8(entry, read)
                mstore(add(entry, 1), amount)
            }
        }
        assembly {
            return(add(output, 32), size)
        }
    }

    /// Copies one word and no more, since some proxies pad their answers.
    function ask(address token, address holder) private view returns (bool read, uint256 amount) {
        if (token.code.length == 0) return (true, 0);
        assembly {
            mstore(0, 0x70a08231) // balanceOf(address)
            mstore(32, holder)
            read := staticcall(gas(), token, 28, 36, 0, 32)
            read := and(read, gt(returndatasize(), 31))
            amount := mul(read, mload(0))
        }
    }
}
