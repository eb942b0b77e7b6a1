package dev.idem.envelope;

import com.baomidou.mybatisplus.annotation.IdType;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.annotation.TableName;

@TableName("gift_order")
public class GiftOrder {

    @TableId(type = IdType.AUTO)
    public Long id;

    public String userId;
    public String sku;
    public Integer quantity;
}
