package dev.idem.boot;

import dev.idem.spi.Observer;
import dev.idem.spring.IdemEvent;
import dev.idem.store.Label;
import jdk.jfr.Event;
import org.springframework.context.ApplicationEventPublisher;

/** Publishes what happens to a key as an application event. */
record EventPublishingObserver(ApplicationEventPublisher publisher) implements Observer {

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
