package dev.idem.it.differential.app;

import com.baomidou.mybatisplus.annotation.TableName;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import jakarta.persistence.Version;

/** A business row, for every mapper. */
@Entity
@TableName("line")
public class Line {

    /** The kind of the row that shows whether a call's work took effect. */
    public static final String ORDERED = "ordered";

    /** A check constraint refuses this kind. */
    static final String FORBIDDEN = "forbidden";

    /** A deferred foreign key refuses this kind. */
    static final String UNKNOWN = "unknown";

    @Id
    public String id;

    public String orderId;
    public String kind;

    @Version
    public Long version;
}
