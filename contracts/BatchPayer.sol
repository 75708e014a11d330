// SPDX-License-Identifier: UNLICENSED
pragma solidity 0.8.30;

/// Pays from inside a contract, in the ways that exchanges and contract wallets do. For tests.
contract BatchPayer {
    /// Shares out the value sent with the call.
    function payNative(address[] calldata to, uint256[] calldata amounts) external payable {
        for (uint256 i = 0; i < to.length; i++) {
            pay(to[i], amounts[i]);
        }
    }

    /// Pays from this contract's own tokens.
    function payTokens(address token, address[] calldata to, uint256[] calldata amounts) external {
        for (uint256 i = 0; i < to.length; i++) {
            (bool ok,) = token.call(abi.encodeWithSignature("transfer(address,uint256)", to[i], amounts[i]));
            require(ok, "the transfer failed");
        }
    }

    /// The transaction succeeds and the payment's own frame shows no error, yet nothing arrives.
    function payUnderRevert(address to) external payable {
        try this.payThenRevert(to, msg.value) {} catch {}
    }

    function payThenRevert(address to, uint256 amount) external {
        pay(to, amount);
        revert("undone");
    }

    /// The value arrives with no call to the recipient.
    function payBySelfDestruct(address payable to) external payable {
        new Courier{value: msg.value}(to);
    }

    function pay(address to, uint256 amount) private {
        (bool ok,) = to.call{value: amount}("");
        require(ok, "the payment failed");
    }
}

contract Courier {
    constructor(address payable to) payable {
        selfdestruct(to);
    }
}
