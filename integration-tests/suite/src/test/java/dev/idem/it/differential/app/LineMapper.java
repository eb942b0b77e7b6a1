package dev.idem.it.differential.app;

import com.baomidou.mybatisplus.core.mapper.BaseMapper;

public interface LineMapper extends BaseMapper<Line> {}
