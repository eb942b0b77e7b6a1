package dev.idem.boot;

import static org.assertj.core.api.Assertions.assertThat;
import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.post;

import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.mock.web.MockHttpServletResponse;
import org.springframework.test.context.junit.jupiter.web.SpringJUnitWebConfig;
import org.springframework.test.web.servlet.MockMvc;
import org.springframework.test.web.servlet.request.MockHttpServletRequestBuilder;
import org.springframework.test.web.servlet.setup.MockMvcBuilders;
import org.springframework.web.context.WebApplicationContext;

@SpringJUnitWebConfig(Shop.class)
class GuardedRequestTest {
    private final MockMvc mvc;
    private final Shop.Orders orders;
    private final Shop.Outcomes outcomes;

    @Autowired
    GuardedRequestTest(WebApplicationContext context, Shop.Orders orders, Shop.Outcomes outcomes) {
        this.mvc = MockMvcBuilders.webAppContextSetup(context).build();
        this.orders = orders;
        this.outcomes = outcomes;
    }

    @Test
    void aRepeatGetsTheFirstResponseAndHasNoEffect() throws Exception {
        MockHttpServletResponse first = order("alice", "repeated", "book");
        MockHttpServletResponse repeat = order("alice", "repeated", "book");

        assertThat(first.getStatus()).isEqualTo(201);
        assertThat(first.getHeader("Idempotent-Replayed")).isNull();
        assertThat(repeat.getStatus()).isEqualTo(201);
        assertThat(repeat.getHeader("Idempotent-Replayed")).isEqualTo("true");
        assertThat(repeat.getHeader("Location")).isEqualTo("/orders/" + first.getContentAsString());
        assertThat(repeat.getContentAsString()).isEqualTo(first.getContentAsString());
        assertThat(orders.count("book")).isEqualTo(1);
    }

    @Test
    void aKeyReusedWithOtherContentIsRefused() throws Exception {
        order("alice", "reused", "pen");

        assertProblem(order("alice", "reused", "pencil"), 422, "key-reused");
        assertThat(orders.count("pencil")).isZero();
    }

    @Test
    void aRequestWithoutAKeyIsRefused() throws Exception {
        assertProblem(order("alice", null, "lamp"), 400, "key-missing");
        assertThat(orders.count("lamp")).isZero();
    }

    @Test
    void theKeysOfTwoCallersNeverMeet() throws Exception {
        order("alice", "shared", "cup");
        order("bob", "shared", "cup");

        assertThat(orders.count("cup")).isEqualTo(2);
    }

    @Test
    void anObserverBeanIsToldTheOutcomeOfEachCall() throws Exception {
        outcomes.seen.clear();

        order("alice", "observed", "desk");
        order("alice", "observed", "desk");
        order("alice", "observed", "chair");

        assertThat(outcomes.seen)
                .containsExactly("POST /orders executed", "POST /orders replayed", "POST /orders key-reused");
    }

    private MockHttpServletResponse order(String caller, String key, String item) throws Exception {
        MockHttpServletRequestBuilder request = post("/orders")
                .principal(() -> caller)
                .contentType("text/plain")
                .content(item);
        if (key != null) {
            request.header("Idempotency-Key", key);
        }
        return mvc.perform(request).andReturn().getResponse();
    }

    private static void assertProblem(MockHttpServletResponse response, int status, String code) throws Exception {
        assertThat(response.getStatus()).isEqualTo(status);
        assertThat(response.getContentType()).startsWith("application/problem+json");
        assertThat(response.getContentAsString()).contains("\"code\":\"" + code + "\"");
    }
}
