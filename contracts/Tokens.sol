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

/// Moves the tokens and returns false all the same, as Tether Gold does.
contract ModestToken is Balances {
    constructor(uint8 decimals_) Balances(decimals_) {}

    function transfer(address to, uint256 amount) external returns (bool) {
        move(to, amount);
        return false;
    }
}

/// Keeps a hundredth of each transfer.
contract FeeToken is Balances {
    constructor(uint8 decimals_) Balances(decimals_) {}

    function transfer(address to, uint256 amount) external returns (bool) {
        move(address(this), amount / 100);
        move(to, amount - amount / 100);
        return true;
    }
}

/// Lets anyone freeze a holder, as an issuer can.
contract FreezingToken is Balances {
    mapping(address => bool) private frozen;

    constructor(uint8 decimals_) Balances(decimals_) {}

    function freeze(address holder) external {
        frozen[holder] = true;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        require(!frozen[msg.sender], "frozen");
        move(to, amount);
        return true;
    }
}
