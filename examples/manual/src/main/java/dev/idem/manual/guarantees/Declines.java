package dev.idem.manual.guarantees;

import org.springframework.dao.DuplicateKeyException;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Repository;

@Repository
public class Declines {
    private final JdbcClient jdbc;

    public Declines(JdbcClient jdbc) {
        this.jdbc = jdbc;
    }

    public void add(String orderNo, String chargeKey) {
        try {
            jdbc.sql("insert into declines (charge_key, order_no) values (?, ?)")
                    .params(chargeKey, orderNo)
                    .update();
        } catch (DuplicateKeyException alreadyCounted) {
            // A stalled attempt may report the same decline again. Counting it twice would skip a charge that is in
            // doubt.
        }
    }

    public int count(String orderNo) {
        return jdbc.sql("select count(*) from declines where order_no = ?")
                .param(orderNo)
                .query(Integer.class)
                .single();
    }
}
