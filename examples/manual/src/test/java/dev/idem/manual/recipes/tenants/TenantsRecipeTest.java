package dev.idem.manual.recipes.tenants;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.manual.recipes.RunningRecipe;
import dev.idem.servers.Http;
import java.time.YearMonth;
import java.time.ZoneOffset;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class TenantsRecipeTest {

    private static RunningRecipe shop;

    @BeforeAll
    static void start() {
        shop = new RunningRecipe("tenants", Invoices.class);
    }

    @AfterAll
    static void stop() {
        shop.close();
    }

    @Test
    @Order(1) // The page shows the ids of the first rows.
    void theCommandsPrintWhatThePageShows() {
        shop.reader.follow("Try it");

        assertThat(shop.count("invoices WHERE billing_month = '2025-01'")).isEqualTo(2);
    }

    @Test
    void theJobIssuesOnlyTheInvoicesThatAreMissing() {
        YearMonth month = YearMonth.now(ZoneOffset.UTC).minusMonths(1);
        Http request =
                Http.post(shop.reader.port, "/invoices/" + month).user("alice").header("Tenant-Id", "acme");
        String first = request.send().body();

        shop.context.getBean(InvoiceJob.class).invoiceLastMonth();
        shop.context.getBean(InvoiceJob.class).invoiceLastMonth();

        assertThat(shop.count("invoices WHERE tenant = 'acme' AND billing_month = '" + month + "'"))
                .isOne();
        assertThat(shop.count("invoices WHERE tenant = 'globex' AND billing_month = '" + month + "'"))
                .isOne();
        assertThat(request.send().body()).isEqualTo(first);
    }

    @Test
    void aCallWithNoTenantRunsNothing() {
        Invoices invoices = shop.context.getBean(Invoices.class);

        assertThatThrownBy(() -> invoices.issue("acme", YearMonth.of(2024, 1)))
                .isInstanceOf(IdemException.TenantUnknown.class);
        assertThat(shop.count("invoices WHERE billing_month = '2024-01'")).isZero();
    }

    @Test
    void usersWithTheSameIdInTwoTenantsDoNotShareAKey() {
        Http order =
                Http.post(shop.reader.port, "/orders").user("admin").key("k").json("{'sku':'book'}");

        assertThat(order.header("Tenant-Id", "acme").send().outcome()).isEqualTo("201");
        assertThat(order.header("Tenant-Id", "globex").send().outcome()).isEqualTo("201");
        assertThat(shop.count("orders WHERE customer = 'admin'")).isEqualTo(2);
    }
}
