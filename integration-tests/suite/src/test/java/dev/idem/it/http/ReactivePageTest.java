package dev.idem.it.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.Stub;
import dev.idem.it.rig.Web;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import jakarta.validation.Valid;
import jakarta.validation.constraints.Positive;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.stereotype.Controller;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.ui.Model;
import org.springframework.validation.BindingResult;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.server.WebSession;
import reactor.core.publisher.Mono;

/** Pages and redirects on WebFlux. */
class ReactivePageTest {

    @RegisterExtension
    static final Apps APPS =
            new Apps(backend -> backend.setup(Desk.class).with("thymeleaf").on(Web.NETTY));

    record Form(String stubId, @Positive Integer quantity) {}

    @Controller
    static class Desk {
        private final Effects effects;

        Desk(Effects effects) {
            this.effects = effects;
        }

        @PostMapping("/orders")
        @Idempotent(onDuplicate = Idempotent.OnDuplicate.REPLAY)
        @Transactional
        String order(@Valid Form form, BindingResult errors, Model model) throws Exception {
            if (errors.hasErrors()) {
                model.addAttribute("id", "nothing");
                return "thanks";
            }
            return "redirect:/orders/" + effects.make(form.stubId()).id();
        }

        @PostMapping("/view")
        @Idempotent
        Mono<String> view(@RequestBody Effects.Job job, Model model, WebSession session) throws Exception {
            session.start();
            model.addAttribute("shop", Mono.just("The 书 shop"))
                    .addAttribute("id", effects.make(job.stubId()).id());
            return Mono.just("thanks");
        }
    }

    private final App app = APPS.on(Backend.POSTGRESQL);
    private final Stub stub = Stub.plain();
    private final String token = app.token("alice");

    @Test
    void aDoubleSubmitFollowsTheSameRedirectToOneOrder() {
        assertThat(Race.of(10, i -> submit(1)).stream()
                        .map(reply -> reply.status() + " " + reply.header("Location"))
                        .distinct())
                .singleElement()
                .asString()
                .startsWith("303 /orders/");
        assertThat(app.rows(stub)).isEqualTo(1);
    }

    @Test
    void aFormShownAgainWithErrorsCanBeSubmittedAgain() {
        assertThat(submit(0).toString()).startsWith("200").contains("nothing");
        assertThat(submit(1).outcome()).isEqualTo("303");
    }

    @Test
    void aPageIsReplayedAsItWasRenderedButWithoutItsCookie() {
        Http request = app.keyed("/view", stub);

        Http.Reply first = request.send();
        Http.Reply again = request.send();

        assertThat(first.body()).contains("The 书 shop thanks you").isEqualTo(again.body());
        assertThat(again.outcome()).isEqualTo("200 replayed");
        assertThat(again.header("Content-Type"))
                .isEqualTo(first.header("Content-Type"))
                .startsWith("text/html");
        assertThat(first.header("Set-Cookie")).contains("SESSION");
        assertThat(again.header("Set-Cookie")).isNullOrEmpty();
    }

    private Http.Reply submit(int quantity) {
        return Http.post(app.port(), "/orders")
                .user("alice")
                .body(
                        "application/x-www-form-urlencoded",
                        "_idempotentToken=" + token + "&stubId=" + stub.id() + "&quantity=" + quantity)
                .send();
    }
}
