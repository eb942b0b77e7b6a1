package dev.idem.it.messaging;

import static dev.idem.it.messaging.BrokerContract.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Stub;

/** Makes a message wait for a lock, which the listener takes under the name "stub" and the id of the message's stub. */
final class Waits {

    private Waits() {}

    /** Sends the message, and holds its lock until the listener has been refused the given number of times. */
    static void forLock(App app, Stub stub, int refusals, Runnable send) {
        int before = app.monitor().outcomes("locked");
        app.bean(Idem.class).lock("stub", stub.id()).run(() -> {
            send.run();
            eventually(() -> app.monitor().outcomes("locked") >= before + refusals);
            assertThat(stub.runs()).isZero();
        });
    }
}
