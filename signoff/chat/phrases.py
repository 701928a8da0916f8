"""The words that route a message when there is no model, in English and in Chinese."""

import re


def _anywhere(english: str, chinese: str) -> re.Pattern[str]:
    """Chinese has no spaces, so only the English needs to stand as a word."""
    return re.compile(rf"(?<![a-z_])(?:{english})(?![a-z_])|{chinese}", re.I)


def _opening(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"^(?:{_anywhere(english, chinese).pattern})", re.I)


def _whole(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"^(?:{english}|{chinese})\W*$", re.I)


# Replies

YES = re.compile("(y|yes|是|是的|好|好的|确认)[.!。！]?$", re.I)
NO = _whole("n|no", "不|否|不要|不用")
DECIDING = _whole(
    r"(approve|reject|accept|publish|lgtm|yes|no|y|n|ok|okay)(\W+(it|that|this))?",
    "(批准|同意|通过|拒绝|发布|是|是的|好|好的|可以|不)吧?",
)
GIVING_UP = _whole("cancel|stop|never ?mind|forget it|back", "取消|停止|算了|返回")
NOT_KNOWING = _whole("n|no|none|nothing|no idea|(i )?do(n.?t| not) (know|have one)", "不|没有|我?不知道|我?不清楚")

# Questions about the chat itself

ABOUT_ME = _whole(
    r"((hi|hello|hey|thanks|good \w+)( there)?\W*)?"
    r"((what|who) (can|do|are) you( do| help with)?( for me)?|how are you|are you there|can you help( me)?"
    r"|what can i (do|ask)( here)?|what is (this|signoff)|how (does|do i use|do) (this|it|signoff|you)( work)?)?",
    r"((你好|您好|谢谢)\W*)?(你是谁|你[能会]做什么|你可以做什么|怎么用|帮助)?",
)
ABOUT_RUNS = _whole(
    r"(what.?s|what|(is )?anything)( is)?( still)? (waiting|waits|pending|running)( for me| now)?"
    r"|(what.?s |what is )?(the )?status|(is it|are you) (done|finished)( yet)?"
    r"|(list|show)( me)?( my| the| all)? (runs|result|report|spending)"
    r"|how much (have|did) (i|we|you) spen[dt]( so far)?",
    "(状态|进度)(如何|怎么样)?|(完成|做完|好)了[吗没]|花了多少钱?",
)

# Requests

QUESTION_WORD = re.compile(
    r"(?:what|which|who|when|where|why|how|is|are|does|do|can|will|find|research|look up)\b", re.I
)
ASKING = re.compile(
    rf"^{QUESTION_WORD.pattern}|[?？]|什么|多少|多久|多长|几[天个年月次]|哪|是否|能否|如何|怎[么样]|谁|吗", re.I
)
BETWEEN_SENTENCES = re.compile(rf"(?<=[?？])|[。！]|[.!] +(?={QUESTION_WORD.pattern})", re.I)
"""A full stop counts only before a question, because abbreviations have one too."""
EMPTY_QUESTION = _whole("(what|how) about", "那么?|(那么?)? ?(呢|怎么样)")
COMPARING = _anywhere("compare|comparison|versus|vs|each", "对比|比较|分别|各自")
ADDING = _anywhere("add|also|too|include|another|as well|(what|how) about", "再加|加上|加入|添加|增加|还有|呢")
ONE_MORE = _opening(r"(add|include) (another|one more|an? (\d+\w\w|second|third|\w+th))", "再(添?加|增加)一[个家份]")
DEBUGGING = _anywhere(
    r"debug|bugs?|fail(s|ing|ed|ures?)?|crash[a-z]*|traceback|exception|broken?|flaky|errors?",
    "调试|失败|报错|出错|崩溃|异常|不通过|没通过|挂了",
)
ABOUT_CODE = _anywhere(r"tests?|test_\w+|code|build|bugs?|traceback|debug", "测试|代码|构建|调试")
CHANGING = _opening(
    "((please|can you|could you) )*"
    "(change|rename|refactor|migrate|implement|convert|replace|rewrite|upgrade|update|remove|delete|move|port"
    "|make|write|add)",
    "(请|帮我)*([把将].*(改|换|删|移|升级|命名)|修改|重命名|重构|迁移|实现|替换|重写|升级|更新|删除|添加|增加)",
)
FIXING = _opening("fix", "(请|帮我)*修[复正]")
"""A change, unless something is said to fail."""
RUNNING = "run|start|use|运行|启动|执行|使用"

# What stands around a place or a question, and is no part of either

LEADS_TO_A_PLACE = re.compile(
    r"^(in|from|of|per|see|using|and|or|vs\.?|versus|with|compare|between)$"
    r"|^(请|帮我)*(对比|比较|看看?|查看?|读|根据|在|从|和|与|跟|及|以及|还是|、)?(一下)?$",
    re.I,
)
FOLLOWS_A_PLACE = re.compile(r"^([里中]面?的?|的)")
OPENS_A_QUESTION = re.compile(r"^((and|also|research(?=.*\?))\b|另外|还有|请问|那么)\W*", re.I)
