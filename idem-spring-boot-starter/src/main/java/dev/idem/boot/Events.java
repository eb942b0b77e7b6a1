package dev.idem.boot;

import dev.idem.engine.Observer;
import dev.idem.spring.IdemEvent;
import dev.idem.store.Label;
import org.springframework.context.ApplicationEventPublisher;

/** Publishes what befalls a key as an application event. */
record Events(ApplicationEventPublisher publisher) implements Observer {

    @Override
    public void happened(Event event, Label key) {
        publisher.publishEvent(
                switch (event) {
                    case REPLAYED -> new IdemEvent.Replayed(key.operation(), key.key(), key.caller());
                    case IN_DOUBT -> new IdemEvent.InDoubt(key.operation(), key.key(), key.caller());
                    case LEASE_LOST -> new IdemEvent.LeaseLost(key.operation(), key.key(), key.caller());
                });
    }
}
