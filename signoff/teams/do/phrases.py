"""The words that route a message when there is no model, in English and in Chinese."""

import re


def anywhere(english: str, chinese: str) -> re.Pattern[str]:
    """Chinese has no spaces, so only the English needs to stand as a word."""
    return re.compile(rf"(?<![a-z_])(?:{english})(?![a-z_])|{chinese}", re.I)


def opening(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"^(?:{anywhere(english, chinese).pattern})", re.I)


def order(english: str, chinese: str) -> re.Pattern[str]:
    """Begins with one of these verbs, however politely. In "update fails", the first word is no verb."""
    polite = "(please|kindly|now|first|just|(can|could|would) you|i (want|need|would like) you to|let's),? "
    is_subject = " (is|was|has|does|fails|failed|crashes|crashed|breaks|broke|hangs|raises|throws|returns)(?![a-z_])"
    return opening(f"({polite})*({english})(?!{is_subject})", chinese)


def whole(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"^(?:{english}|{chinese})\W*$", re.I)


# Replies

NOT_KNOWING = whole("n|no|none|nothing|no idea|(i )?do(n.?t| not) (know|have one)", "不|没有|我?不知道|我?不清楚")

# Requests

QUESTION_WORD = re.compile(
    r"(?:what|which|who|when|where|why|how|is|are|does|do|can|will|find|research|look up)\b", re.I
)
ASKING = re.compile(
    rf"^{QUESTION_WORD.pattern}|[?？]|什么|多少|多久|多长|几[天个年月次]|哪|是否|能否|如何|怎[么样]|谁|吗", re.I
)
BETWEEN_SENTENCES = re.compile(rf"(?<=[?？])|[。！]|[.!] +(?={QUESTION_WORD.pattern})", re.I)
"""A full stop counts only before a question, because abbreviations have one too."""
EMPTY_QUESTION = whole("(what|how) about", "那么?|(那么?)? ?(呢|怎么样)")
TESTS = "(the |my |our |all (the )?)?(tests?|(test )?suite|build|ci)"
COMPARISON = anywhere("compare|comparison|versus|vs", "对比|比较")
COMPARING = anywhere("compare|comparison|versus|vs|each", "对比|比较|分别|各自")
DEBUGGING = anywhere(
    r"debug|bugs?|fail(s|ing|ed|ures?)?|crash[a-z]*|traceback|exception|broken?|flaky|errors?|regress(ion|ed)"
    rf"|{TESTS} (is|are|went|turned) red",
    "调试|失败|报错|出错|崩溃|异常|不通过|没通过|挂了",
)
CHANGING = order(
    "change|rename|refactor|migrate|implement|convert|replace|rewrite|upgrade|update|remove|delete|move|port"
    "|make(?! sure)|write|add|tidy|clean up|(re)?format|moderni[sz]e|bump|switch|apply|carry|extract|inline|simplify"
    "|annotate|introduce|deprecate|swap|restructure|reorgani[sz]e",
    "(请|帮我)*([把将].*(改|换|删|移|升级|命名)|修改|重命名|重构|迁移|实现|替换|重写|升级|更新|删除|添加|增加)",
)
FIXING = order("fix|repair|mend|resolve", "(请|帮我)*修[复正]")
"""A change, unless something is said to fail."""
FIXING_IT = order(
    r"(fix|repair|mend|resolve|patch|correct) (it|them|(that|this|those|the (cause|problem))(?=\W*$))"
    r"|(make|get) (it|them) (to )?(pass(ing)?|work(ing)?|green)",
    "(请|帮我)*修[复正好](它|一下)?(?=\\W*$)",
)
"""Part of the debugging before it."""
INVESTIGATING = order(
    r"debug|diagnose|investigate|bisect|troubleshoot|track down"
    r"|((find|work|figure) out|find|check|see) (why|what broke)"
    r"|find (the|that|this) (root )?(bug|cause)"
    rf"|(fix|repair) {TESTS}(?=\W*$)|(make|get) {TESTS} (to )?(pass(ing)?|green)",
    "调试|排查|找出",
)
RESEARCHING = order("research|look up|compare|find out", "调研|对比|比较|查")
WRITING_UP = order(
    r"summari[sz]e|write (it |this |that )?up"
    r"|(write|draft) (me )?((an?|the) )?((short|brief|release) )*(notes?|summary|report)",
    "总结|写.{0,6}(说明|总结|报告)",
)
LIST_MARK = r"(?:[-*•]|\d{1,2}[.)])[ \t]+"
LATER = "then|afterwards?|after that|finally|lastly|next(?=,)|second(?:ly)?(?=,)|third(?:ly)?(?=,)"
BETWEEN_JOBS = re.compile(
    r"`[^`]*`|\"[^\"]*\""  # quoted text is passed over
    rf"|(?P<joint>(?:[,;.]?\n\s*(?:{LIST_MARK})?|(?:[,;.]|(?<=[?!]))\s+|\s(?=and\s|then\s|&\s))"
    rf"(?:(?:and|&|also|{LATER}),?\s+)*"
    r"|[，；。]\s*(?:然后|接着|最后|再|并且?)*|然后)",
    re.I,
)
NEXT_STEP = re.compile(rf"\b(?:{LATER.replace('(?=,)', '')})\b|\n\s*{LIST_MARK}", re.I)
"""In a joint, it says that another step follows, whatever its verb."""
NO_EDIT = order(
    "i|it|its|we|you|they|the|an?|this|that|there|nothing|if|when|do|don.t|never|stop|wait|tell|show|explain|report|say"
    "|ask|let|list|run|re-?run|test|check|verify|confirm|ensure|make sure|see|commit|push|open|send|keep|leave",
    "告诉|运行",
)
"""A step that begins so is a remark on the step before."""
NARRATING = anywhere("when|whenever|if|after|while|steps?|reproduce", "当|如果")
"""What follows tells how a failure comes about."""
OUT_OF_ORDER = (
    re.compile(r"before (?:you )?(?P<second>[^,\n]+), (?P<first>.+)", re.I),
    re.compile(r"(?:after|once) (?:you(?: have|'ve)? )?(?P<first>(?:fix|debug|repair)[^,\n]+), (?P<second>.+)", re.I),
    re.compile(r"(?P<second>.+?),? (?:after|once) (?:you(?: have|'ve)? )?(?P<first>(?:fix|debug|repair)[^,\n]+)", re.I),
    re.compile(r"(?P<second>.+?),? but first,? (?P<first>.+)", re.I),
    re.compile(r"(?P<first>.+?),? before you (?P<second>.+)", re.I),
)
INFLECTED = re.compile(r"^(fix|debug|repair)g?(?:ing|ed)\b", re.I)
RUNNING = "run|start|use|运行|启动|执行|使用"
STARTING = opening(RUNNING, RUNNING)

# What stands around a place or a question, and is no part of either

LEADS_TO_A_PLACE = re.compile(
    r"^(in|from|of|per|see|using|and|or|vs\.?|versus|with|compare|between)$"
    r"|^(请|帮我)*(对比|比较|看看?|查看?|读|根据|在|从|和|与|跟|及|以及|还是|、)?(一下)?$",
    re.I,
)
FOLLOWS_A_PLACE = re.compile(r"^([里中]面?的?|的)")
OPENS_A_QUESTION = re.compile(r"^((and|also|research(?=.*\?))\b|另外|还有|请问|那么)\W*", re.I)
