"""Replies, small talk and follow-ups that a chat understands with no model, in English and in Chinese."""

import re

from signoff.teams.do.phrases import anywhere, opening, whole

YES = re.compile("(y|yes|是|是的|好|好的|确认)[.!。！]?$", re.I)
NO = whole("n|no", "不|否|不要|不用")
DECIDING = whole(
    r"(approve|reject|accept|publish|lgtm|yes|no|y|n|ok|okay)(\W+(it|that|this))?",
    "(批准|同意|通过|拒绝|发布|是|是的|好|好的|可以|不)吧?",
)
GIVING_UP = whole("cancel|stop|never ?mind|forget it|back", "取消|停止|算了|返回")
ABOUT_ME = whole(
    r"((hi|hello|hey|thanks|good \w+)( there)?\W*)?"
    r"((what|who) (can|do|are) you( do| help with)?( for me)?|how are you|are you there|can you help( me)?"
    r"|what can i (do|ask)( here)?|what is (this|signoff)|how (does|do i use|do) (this|it|signoff|you)( work)?)?",
    r"((你好|您好|谢谢)\W*)?(你是谁|你[能会]做什么|你可以做什么|怎么用|帮助)?",
)
ABOUT_RUNS = whole(
    r"(what.?s|what|(is )?anything)( is)?( still)? (waiting|waits|pending|running)( for me| now)?"
    r"|(what.?s |what is )?(the )?status|(is it|are you) (done|finished)( yet)?"
    r"|(list|show)( me)?( my| the| all)? (runs|result|report|spending)"
    r"|how much (have|did) (i|we|you) spen[dt]( so far)?",
    "(状态|进度)(如何|怎么样)?|(完成|做完|好)了[吗没]|花了多少钱?",
)

ADDING = anywhere("add|also|too|include|another|as well|(what|how) about", "再加|加上|加入|添加|增加|还有|呢")
ONE_MORE = opening(r"(add|include) (another|one more|an? (\d+\w\w|second|third|\w+th))", "再(添?加|增加)一[个家份]")
ABOUT_CODE = anywhere(r"tests?|test_\w+|code|build|bugs?|traceback|debug", "测试|代码|构建|调试")
