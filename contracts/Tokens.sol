// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.30;

/// Test tokens, which differ only in what `transfer` does. Anyone may mint.
abstract contract Balances {
    event Transfer(address indexed from, address indexed to, uint256 amount);

    uint8 public decimals;
    mapping(address => uint256) public balanceOf;

    /// The deployer gets a billion whole tokens.
    constructor(uint8 decimals_) {
        decimals = decimals_;
        mint(msg.sender, 1e9 * 10 ** uint256(decimals_));
    }

    function mint(address to, uint256 amount) public {
        balanceOf[to] += amount;
        emit Transfer(address(0), to, amount);
    }

    function move(address to, uint256 amount) internal {
        balanceOf[msg.sender] -= amount;
        balanceOf[to] += amount;
        emit Transfer(msg.sender, to, amount);
    }
}

/// Transfers as ERC-20 says.
contract PlainToken is Balances {
    constructor(uint8 decimals_) Balances(decimals_) {}

    function transfer(address to, uint256 amount) external returns (bool) {
        move(to, amount);
        return true;
    }
}

/// Transfers and returns nothing, as USDT does on Ethereum.
contract SilentToken is Balances {
    constructor(uint8 decimals_) Balances(decimals_) {}

    function transfer(address to, uint256 amount) external {
        move(to, amount);
    }
}

/// Moves nothing and returns false, in a transaction that succeeds.
contract FalseToken is Balances {
    constructor(uint8 decimals_) Balances(decimals_) {}

    function transfer(address, uint256) external pure returns (bool) {
        return false;
    }
}
