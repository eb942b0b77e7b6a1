package dev.idem.it.campaign;

import static dev.idem.spring.Idempotent.Effects.STEPS;

import dev.idem.Outbox;
import dev.idem.it.campaign.Checkout.Cart;
import dev.idem.it.campaign.Checkout.Declined;
import dev.idem.spring.Idempotent;
import dev.idem.spring.OutboxHandler;
import java.util.UUID;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.http.ResponseEntity;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** The versions of the application that takes payments. An instance has one, and the names in their annotations are the same. */
final class Versions {

    static final String PATH = "/payments";

    private Versions() {}

    /** Left to itself, Spring takes a broken connection to the database for the client's disconnect, and answers an empty 200. */
    abstract static class Controller {
        @ExceptionHandler
        ResponseEntity<String> failed(Exception failure) {
            return ResponseEntity.internalServerError().body(failure.getClass().getName());
        }
    }

    abstract static class Part {
        @Autowired
        Checkout checkout;

        @Autowired
        Outbox outbox;
    }

    @RestController
    @Import({First.Payments.class, First.Receipts.class})
    static class First extends Controller {

        record Receipt(String ref, int customer, int amount) {}

        static class Payments extends Part {
            @Idempotent(
                    name = "checkout",
                    key = "#cart.ref",
                    effects = STEPS,
                    resumeWithin = "1h",
                    keepOn = Declined.class)
            public String pay(Cart cart) {
                Receipt receipt = new Receipt(cart.ref(), cart.customer(), cart.amount());
                return checkout.pay(cart, () -> outbox.add("receipt", receipt, "customer " + cart.customer()));
            }
        }

        static class Receipts extends Part {
            @OutboxHandler("receipt")
            @Transactional
            public void store(Receipt receipt) {
                checkout.storeReceipt(receipt.ref(), receipt.customer(), receipt.amount());
            }
        }

        @Autowired
        Payments payments;

        @PostMapping(PATH)
        String post(@RequestBody Cart cart) {
            return payments.pay(cart);
        }
    }

    /** Its service, handler and payload have other classes and methods, and the payload's fields are in another order. */
    @RestController
    @Import({Second.Till.class, Second.Mailer.class})
    static class Second extends Controller {

        record Mail(int amount, int customer, String ref) {}

        static class Till extends Part {
            @Idempotent(
                    name = "checkout",
                    key = "#cart.ref",
                    effects = STEPS,
                    resumeWithin = "1h",
                    keepOn = Declined.class)
            public String ringUp(Cart cart) {
                Mail mail = new Mail(cart.amount(), cart.customer(), cart.ref());
                return checkout.pay(cart, () -> outbox.add("receipt", mail, "customer " + cart.customer()));
            }
        }

        static class Mailer extends Part {
            @OutboxHandler("receipt")
            @Transactional
            public void deliver(Mail mail) {
                checkout.storeReceipt(mail.ref(), mail.customer(), mail.amount());
            }
        }

        @Autowired
        Till till;

        @PostMapping(PATH)
        String post(@RequestBody Cart cart) {
            return till.ringUp(cart);
        }
    }

    /** The control. Each try of a charge has a fresh key, receipts have no order key, and their handler has no transaction. */
    @RestController
    @Import(Careless.Service.class)
    static class Careless extends Controller {

        static class Service extends Part {
            @Idempotent(
                    name = "checkout",
                    key = "#cart.ref",
                    effects = STEPS,
                    resumeWithin = "1h",
                    keepOn = Declined.class)
            public String pay(Cart cart) {
                return checkout.pay(cart, () -> outbox.add("receipt", cart));
            }

            @OutboxHandler("receipt")
            public void store(Cart cart) {
                checkout.storeReceipt(cart.ref(), cart.customer(), cart.amount());
            }
        }

        @Autowired
        Service service;

        @Bean
        static ClientHttpRequestInterceptor freshKeys() {
            return (request, body, execution) -> {
                request.getHeaders().set("Idempotency-Key", UUID.randomUUID().toString());
                return execution.execute(request, body);
            };
        }

        @PostMapping(PATH)
        String post(@RequestBody Cart cart) {
            return service.pay(cart);
        }
    }
}
