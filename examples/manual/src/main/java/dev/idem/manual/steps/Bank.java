package dev.idem.manual.steps;

import java.util.Optional;

/** A bank that does not drop a repeated transfer, but can find a transfer by its reference. */
public interface Bank {

    /** Returns the id of the new transfer. */
    String transfer(String reference, String account, long amount);

    /** Returns the id of the transfer with the reference. Throws while a request with that reference can still take effect. */
    Optional<String> findTransfer(String reference);
}
