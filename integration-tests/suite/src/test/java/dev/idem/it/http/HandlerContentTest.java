package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.http.RequestReadingTest.OnEachContainer;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachServer;
import dev.idem.it.rig.Web;
import dev.idem.it.rig.WebApps;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import jakarta.xml.bind.annotation.XmlRootElement;
import java.io.IOException;
import java.lang.reflect.Type;
import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.core.MethodParameter;
import org.springframework.http.HttpEntity;
import org.springframework.http.HttpInputMessage;
import org.springframework.http.converter.HttpMessageConverter;
import org.springframework.mock.http.MockHttpInputMessage;
import org.springframework.security.crypto.encrypt.BytesEncryptor;
import org.springframework.security.crypto.encrypt.Encryptors;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.ModelAttribute;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.mvc.method.annotation.RequestBodyAdviceAdapter;
import reactor.core.publisher.Mono;

/** The attribute {@code content} on handlers, for bodies whose bytes differ between repeats. */
class HandlerContentTest {
    @RegisterExtension
    static final WebApps APPS = new WebApps(server -> server == Web.NETTY
            ? Backend.MEMORY.setup(Desk.class, ReactiveDesk.class)
            : Backend.MEMORY.setup(Desk.class, Decryption.class));

    private static final String FORM = "application/x-www-form-urlencoded";
    private static final List<String> EFFECTS = new CopyOnWriteArrayList<>();

    /** It draws a new nonce for each message. */
    private static final BytesEncryptor CIPHER = Encryptors.stronger("password", "5a17");

    record Order(String item, int quantity) {}

    @XmlRootElement(name = "xml")
    public static class Notice {
        public String orderNo;
        public int amount;
        public String sign;
    }

    record NoticeForm(String orderNo, int amount, String sign) {}

    @RestController
    static class Desk {
        @PostMapping("/orders")
        @Idempotent(from = Idempotent.From.ARGUMENTS, content = "#order")
        String order(@RequestBody Order order) {
            return effect(order.item());
        }

        @PostMapping("/xml")
        @Idempotent(key = "#notice.orderNo", content = "#notice", ignore = "sign", anonymous = true)
        String paid(@RequestBody Notice notice) {
            return effect(notice.orderNo);
        }

        @PostMapping("/form")
        @Idempotent(key = "#notice.orderNo", content = "#notice.amount", anonymous = true)
        String paid(@ModelAttribute NoticeForm notice) {
            return effect(notice.orderNo());
        }

        @PostMapping("/entity")
        @Idempotent(content = "#entity.body")
        String entity(HttpEntity<Order> entity) {
            return effect(entity.getBody().item());
        }

        @PostMapping("/carts/{id}")
        @Idempotent(content = "#order.item")
        String add(@PathVariable String id, @RequestBody Order order) {
            return effect(id);
        }

        @PostMapping("/anything/{id}")
        @Idempotent(content = Idempotent.NONE)
        String anything(@PathVariable String id, @RequestBody String body) {
            return effect(id);
        }
    }

    @RestController
    static class ReactiveDesk {
        @PostMapping("/later")
        @Idempotent(content = "#order")
        Mono<String> later(@RequestBody Order order) {
            return Mono.fromSupplier(() -> effect(order.item()));
        }
    }

    @ControllerAdvice
    static class Decryption extends RequestBodyAdviceAdapter {
        @Override
        public boolean supports(
                MethodParameter parameter, Type type, Class<? extends HttpMessageConverter<?>> converter) {
            return parameter.getMethod().getName().equals("order");
        }

        @Override
        public HttpInputMessage beforeBodyRead(
                HttpInputMessage sent,
                MethodParameter parameter,
                Type type,
                Class<? extends HttpMessageConverter<?>> converter)
                throws IOException {
            String hex = new String(sent.getBody().readAllBytes(), UTF_8);
            return new MockHttpInputMessage(CIPHER.decrypt(HexFormat.of().parseHex(hex)));
        }
    }

    private final String key = UUID.randomUUID().toString();

    @BeforeEach
    void forgetEffects() {
        EFFECTS.clear();
    }

    @OnEachContainer
    void aDoubleClickOnABodyThatIsEncryptedAnewMakesOneOrder(Web server) {
        Http request = post(server, "/orders").user("alice");
        String first = encrypted("tea");
        String second = encrypted("tea");

        assertThat(second).isNotEqualTo(first);
        assertThat(request.json(first).send().outcome()).isEqualTo("200");
        assertThat(request.json(second).send().outcome()).isEqualTo("409 duplicate");
        assertThat(request.json(encrypted("rice")).send().outcome()).isEqualTo("200");
        assertThat(EFFECTS).containsExactly("tea", "rice");
    }

    @OnEachServer
    void anXmlCallbackWithNewSignaturesHasOneEffect(Web server) {
        String xml = "<xml><orderNo>" + key + "</orderNo><amount>%d</amount><sign>%d</sign></xml>";

        assertOneEffectOfFiveDeliveries(post(server, "/xml"), "application/xml", xml);
    }

    @OnEachServer
    void aFormCallbackWithNewSignaturesHasOneEffect(Web server) {
        assertOneEffectOfFiveDeliveries(post(server, "/form"), FORM, "orderNo=" + key + "&amount=%d&sign=%d");
    }

    @OnEachServer
    void aClientsKeyStillBelongsToOnePath(Web server) {
        Http request = keyed(server, "/carts/1").json("{'item':'tea','quantity':1}");

        assertThat(request.send().outcome()).isEqualTo("200");
        assertThat(request.json("{'item':'tea','quantity':2}").send().outcome()).isEqualTo("200 replayed");
        assertThat(request.json("{'item':'rice','quantity':1}").send().outcome())
                .isEqualTo("422 key-reused");
        assertThat(request.path("/carts/2").send().outcome()).isEqualTo("422 key-reused");
        assertThat(EFFECTS).containsExactly("1");
    }

    @OnEachServer
    void theBodyOfAnEntityIsContent(Web server) {
        assertComparesOrders(keyed(server, "/entity"));
    }

    @Test
    void aHandlerThatReturnsAMonoHasContentToo() {
        assertComparesOrders(keyed(Web.NETTY, "/later"));
    }

    @OnEachServer
    void noneComparesNothing(Web server) {
        Http request = keyed(server, "/anything/1").body("text/plain", "a");

        assertThat(request.send().outcome()).isEqualTo("200");
        assertThat(request.path("/anything/1?q=1").json("[]").send().toString()).isEqualTo("200 replayed success");
        assertThat(request.key(key + 2).send().outcome()).isEqualTo("200");
        assertThat(EFFECTS).containsExactly("1", "1");
    }

    private static void assertComparesOrders(Http request) {
        assertThat(request.json("{'item':'tea','quantity':1}").send().outcome()).isEqualTo("200");
        assertThat(request.json("{'item':'tea','quantity':1,'trace':2}").send().outcome())
                .isEqualTo("200 replayed");
        assertThat(request.json("{'item':'tea','quantity':2}").send().outcome()).isEqualTo("422 key-reused");
        assertThat(EFFECTS).containsExactly("tea");
    }

    /** The template takes an amount and a signature. */
    private void assertOneEffectOfFiveDeliveries(Http callback, String type, String template) {
        assertThat(IntStream.range(0, 5)
                        .mapToObj(sign -> callback.body(type, template.formatted(100, sign))
                                .send()
                                .body()))
                .hasSize(5)
                .containsOnly("success");
        assertThat(callback.body(type, template.formatted(1, 0)).send().outcome())
                .isEqualTo("422 key-reused");
        assertThat(EFFECTS).containsExactly(key);
    }

    private static String effect(String what) {
        EFFECTS.add(what);
        return "success";
    }

    private static String encrypted(String item) {
        return HexFormat.of().formatHex(CIPHER.encrypt(("{\"item\":\"" + item + "\",\"quantity\":1}").getBytes(UTF_8)));
    }

    private static Http post(Web server, String path) {
        return Http.post(APPS.on(server).port(), path);
    }

    private Http keyed(Web server, String path) {
        return post(server, path).user("alice").key(key);
    }
}
